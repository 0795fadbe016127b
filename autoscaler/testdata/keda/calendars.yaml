# The cron scaler of KEDA 2.20.2, asked once a minute. It counts as inactive before from, and switched at these times.
- name: office-hours
  metadata: {desiredReplicas: "5", end: "0 18 * * 1-5", start: "0 8 * * 1-5", timezone: Europe/Berlin}
  from: 2026-03-26T00:00:00Z
  until: 2026-04-01T00:00:00Z
  switches: ["2026-03-26T07:00:00Z", "2026-03-26T17:00:00Z", "2026-03-27T07:00:00Z", "2026-03-27T17:00:00Z", "2026-03-30T06:00:00Z", "2026-03-30T16:00:00Z", "2026-03-31T06:00:00Z", "2026-03-31T16:00:00Z"]
- name: overnight
  metadata: {desiredReplicas: "5", end: "0 6 * * *", start: "0 22 * * *", timezone: America/New_York}
  from: 2026-03-06T00:00:00Z
  until: 2026-03-10T00:00:00Z
  switches: ["2026-03-06T03:00:00Z", "2026-03-06T11:00:00Z", "2026-03-07T03:00:00Z", "2026-03-07T11:00:00Z", "2026-03-08T03:00:00Z", "2026-03-08T10:00:00Z", "2026-03-09T02:00:00Z", "2026-03-09T10:00:00Z"]
- name: overnight-weekdays
  metadata: {desiredReplicas: "5", end: "0 6 * * 1-5", start: "0 22 * * 1-5", timezone: UTC}
  from: 2026-06-04T00:00:00Z
  until: 2026-06-10T00:00:00Z
  switches: ["2026-06-04T00:00:00Z", "2026-06-04T06:00:00Z", "2026-06-04T22:00:00Z", "2026-06-05T06:00:00Z", "2026-06-05T22:00:00Z", "2026-06-08T06:00:00Z", "2026-06-08T22:00:00Z", "2026-06-09T06:00:00Z", "2026-06-09T22:00:00Z"]
- name: half-hour-zone
  metadata: {desiredReplicas: "5", end: "0 17 * * *", start: "30 9 * * *", timezone: Asia/Kolkata}
  from: 2026-06-01T00:00:00Z
  until: 2026-06-03T00:00:00Z
  switches: ["2026-06-01T04:00:00Z", "2026-06-01T11:30:00Z", "2026-06-02T04:00:00Z", "2026-06-02T11:30:00Z"]
- name: start-in-skipped-hour
  metadata: {desiredReplicas: "5", end: "0 6 * * *", start: "30 2 * * *", timezone: America/New_York}
  from: 2026-03-07T00:00:00Z
  until: 2026-03-10T00:00:00Z
  switches: ["2026-03-07T07:30:00Z", "2026-03-08T10:00:00Z", "2026-03-09T06:30:00Z", "2026-03-09T10:00:00Z"]
- name: end-in-skipped-hour
  metadata: {desiredReplicas: "5", end: "30 2 * * *", start: "0 22 * * *", timezone: America/New_York}
  from: 2026-03-06T00:00:00Z
  until: 2026-03-10T00:00:00Z
  switches: ["2026-03-06T03:00:00Z", "2026-03-06T07:30:00Z", "2026-03-07T03:00:00Z", "2026-03-07T07:30:00Z", "2026-03-09T02:00:00Z", "2026-03-09T06:30:00Z"]
- name: start-in-repeated-hour
  metadata: {desiredReplicas: "5", end: "0 6 * * *", start: "30 1 * * *", timezone: America/New_York}
  from: 2026-10-31T00:00:00Z
  until: 2026-11-03T00:00:00Z
  switches: ["2026-10-31T05:30:00Z", "2026-10-31T10:00:00Z", "2026-11-01T06:30:00Z", "2026-11-01T11:00:00Z", "2026-11-02T06:30:00Z", "2026-11-02T11:00:00Z"]
- name: end-in-repeated-hour
  metadata: {desiredReplicas: "5", end: "30 1 * * *", start: "0 22 * * *", timezone: America/New_York}
  from: 2026-10-31T00:00:00Z
  until: 2026-11-03T00:00:00Z
  switches: ["2026-10-31T02:00:00Z", "2026-10-31T05:30:00Z", "2026-11-01T02:00:00Z", "2026-11-01T06:30:00Z", "2026-11-02T03:00:00Z", "2026-11-02T06:30:00Z"]
- name: weekday-start-daily-end
  metadata: {desiredReplicas: "5", end: "0 18 * * *", start: "0 8 * * 1-5", timezone: UTC}
  from: 2026-06-05T00:00:00Z
  until: 2026-06-09T00:00:00Z
  switches: ["2026-06-05T08:00:00Z", "2026-06-07T18:00:00Z", "2026-06-08T08:00:00Z", "2026-06-08T18:00:00Z"]
- name: daily-start-weekday-end
  metadata: {desiredReplicas: "5", end: "0 18 * * 1-5", start: "0 8 * * *", timezone: UTC}
  from: 2026-06-05T00:00:00Z
  until: 2026-06-09T00:00:00Z
  switches: ["2026-06-05T08:00:00Z", "2026-06-05T18:00:00Z", "2026-06-08T08:00:00Z", "2026-06-08T18:00:00Z"]
- name: until-2359
  metadata: {desiredReplicas: "5", end: "59 23 * * *", start: "0 0 * * *", timezone: UTC}
  from: 2026-06-01T00:00:00Z
  until: 2026-06-03T00:00:00Z
  switches: ["2026-06-01T00:00:00Z", "2026-06-01T23:59:00Z", "2026-06-02T00:00:00Z", "2026-06-02T23:59:00Z"]
- name: start-meets-end
  metadata: {desiredReplicas: "5", end: "0 12 * * *", start: "0 */6 * * *", timezone: UTC}
  from: 2026-06-01T00:00:00Z
  until: 2026-06-03T00:00:00Z
  switches: ["2026-06-01T06:00:00Z", "2026-06-01T12:00:00Z", "2026-06-02T06:00:00Z", "2026-06-02T12:00:00Z"]
- name: day-of-month-or-week
  metadata: {desiredReplicas: "5", end: "0 18 3 * FRI", start: "0 8 3 * FRI", timezone: UTC}
  from: 2026-06-01T00:00:00Z
  until: 2026-06-08T00:00:00Z
  switches: ["2026-06-03T08:00:00Z", "2026-06-03T18:00:00Z", "2026-06-05T08:00:00Z", "2026-06-05T18:00:00Z"]
- name: same-start-and-end
  metadata: {desiredReplicas: "5", end: "0 8 * * *", start: "0 8 * * *", timezone: UTC}
  refused: true
- name: zero-replicas
  metadata: {desiredReplicas: "0", end: "0 9 * * *", start: "0 8 * * *", timezone: UTC}
  refused: true
- name: sunday-as-7
  metadata: {desiredReplicas: "5", end: "0 9 * * 7", start: "0 8 * * 7", timezone: UTC}
  refused: true
- name: descriptor
  metadata: {desiredReplicas: "5", end: "0 9 * * *", start: "@daily", timezone: UTC}
  refused: true
- name: unknown-zone
  metadata: {desiredReplicas: "5", end: "0 9 * * *", start: "0 8 * * *", timezone: Mars/Base}
  refused: true
