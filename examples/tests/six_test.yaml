files: [../reference.yaml]
ruleset: six
tests:
  - name: holds during maintenance, and catches up after it
    rounds:
      - input: { target.state: maintenance, pipeline.latency: 30m }
        repeat: 20
        expect: { rules: [hold-in-maintenance], actions: [], memory: { stubborn: 0 } }
      - input: { target.state: open }
        expect: { actions: [scale(5)] }

  - name: waits out the reference pipeline's maintenance
    pipeline: reference
    rounds:
      - at: 10
        repeat: 50
        expect: { actions: [], workers: 4 }
    expect:
      totals: { actions: 10, restarts: 0, peakQueue: 4000, exceededRounds: 46 }
      verdict: settles

  - name: restarts none of the default set
    pipeline: regions
    expect:
      totals: { restarts: 0 }
