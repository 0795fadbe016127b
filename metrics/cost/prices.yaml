# List prices of managed Prometheus, in US dollars for a month of 30 days.
#
# They come from third parties that quote the vendors, and are not confirmed.
# Save this file (watchbill cost --print-prices), correct it or put in your own
# contract, and pass it with --prices.
#
# meter:  "samples" bills the samples ingested in the month. "series" bills the
#         greater of the active series and the samples per minute.
# per:    how many of them a tier's price buys.
# tiers:  each prices the part of the meter up to its upTo. The last has none.
#
# A histogram counts as its series, and a native histogram as one, unless:
# distributions: true  bills either as 2 samples and its buckets that are not empty.
# nativeBucket:        is what each such bucket of a native histogram counts for.
services:
  - name: Grafana Cloud Pro
    asOf: 2026-09-15
    confirmed: false
    monthlyFee: 19
    meter: series
    per: 1_000
    nativeBucket: 0.25
    tiers:
      - { upTo: 10_000, usd: 0 }
      - { upTo: 100_000, usd: 6.50 }
      - { upTo: 200_000, usd: 5.90 }
      - { usd: 5.50 }

  - name: Amazon
    asOf: 2026-10-14
    confirmed: false
    meter: samples
    per: 10_000_000
    nativeBucket: 0.25
    tiers:
      - { upTo: 2_000_000_000, usd: 0.90 }
      - { upTo: 252_000_000_000, usd: 0.35 }
      - { usd: 0.16 }
    storagePerGB: 0.03 # applied to the block bytes

  - name: Google
    asOf: 2026
    confirmed: false
    meter: samples
    per: 1_000_000
    distributions: true
    tiers:
      - { upTo: 50_000_000_000, usd: 0.06 }
      - { upTo: 250_000_000_000, usd: 0.048 }
      - { upTo: 500_000_000_000, usd: 0.036 }
      - { usd: 0.024 }

  - name: Azure
    asOf: 2026-11-09
    confirmed: false
    meter: samples
    per: 10_000_000
    tiers:
      - { usd: 0.16 }
