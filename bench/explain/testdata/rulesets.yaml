# Adds and removes at the same threshold.
apiVersion: watchbill.dev/v1
kind: Ruleset
metadata: { name: no-gap }
spec:
  rules:
    - { name: begin, when: 'pipeline.status == "stopped"', do: start() }
    - { name: staff, when: pipeline.workers < spec.workers, do: scale(spec.workers) }
    - { name: up, when: 'pipeline.latency > 300 && pipeline.workers < 8', do: scale(pipeline.workers + 1) }
    - { name: down, when: 'pipeline.latency <= 300 && pipeline.workers > spec.workers', do: scale(pipeline.workers - 1) }
---
# The second rule takes back, in the same round, what the first did.
apiVersion: watchbill.dev/v1
kind: Ruleset
metadata: { name: fight }
spec:
  rules:
    - { name: begin, when: 'pipeline.status == "stopped"', do: start() }
    - { name: staff, when: pipeline.workers < spec.workers, do: scale(spec.workers) }
    - { name: burst, when: 'pipeline.latency > 300', do: scale(8) }
    - { name: cap, when: 'pipeline.workers > 5', do: scale(5) }
---
# Has a gap, but acts ten times on each reading.
apiVersion: watchbill.dev/v1
kind: Ruleset
metadata: { name: stale }
spec:
  reads: [{ field: pipeline.latency, every: 10 }]
  rules:
    - { name: begin, when: 'pipeline.status == "stopped"', do: start() }
    - { name: staff, when: pipeline.workers < spec.workers, do: scale(spec.workers) }
    - { name: up, when: 'pipeline.latency > 600 && pipeline.workers < 8', do: scale(pipeline.workers + 1) }
    - { name: down, when: 'pipeline.latency < 120 && pipeline.workers > spec.workers', do: scale(pipeline.workers - 1) }
---
# Restarts whenever it is late, which makes it later.
apiVersion: watchbill.dev/v1
kind: Ruleset
metadata: { name: impatient }
spec:
  rules:
    - { name: begin, when: 'pipeline.status == "stopped"', do: start() }
    - { name: staff, when: pipeline.workers < spec.workers, do: scale(spec.workers) }
    - { name: kick, when: 'pipeline.latency > spec.latencyLimit', do: restart() }
---
# Two rules disagree on the desired number of workers.
apiVersion: watchbill.dev/v1
kind: Ruleset
metadata: { name: two-masters }
spec:
  rules:
    - { name: begin, when: 'pipeline.status == "stopped"', do: start() }
    - { name: staff, when: pipeline.workers < spec.workers, do: scale(spec.workers) }
    - { name: thrift, when: 'pipeline.workers > 3 && pipeline.latency < 120', do: scale(3) }
---
# Goes from one end to the other on an empty queue.
apiVersion: watchbill.dev/v1
kind: Ruleset
metadata: { name: bang-bang }
spec:
  rules:
    - { name: begin, when: 'pipeline.status == "stopped"', do: start() }
    - { name: swing, when: 'true', do: 'scale(pipeline.queue > 0 ? 12 : 1)' }
---
# Restarts every 25 rounds, come what may.
apiVersion: watchbill.dev/v1
kind: Ruleset
metadata: { name: timer }
spec:
  memory: [{ name: age, initial: 0, update: memory.age + 1 }]
  rules:
    - { name: begin, when: 'pipeline.status == "stopped"', do: start() }
    - { name: staff, when: pipeline.workers < spec.workers, do: scale(spec.workers) }
    - { name: recycle, when: 'memory.age >= 25', do: restart(), set: { age: 0 } }
---
# Follows each round's noise.
apiVersion: watchbill.dev/v1
kind: Ruleset
metadata: { name: jumpy }
spec:
  rules:
    - { name: begin, when: 'pipeline.status == "stopped"', do: start() }
    - { name: staff, when: pipeline.workers < spec.workers, do: scale(spec.workers) }
    - { name: up, when: 'pipeline.arrivals > 170 && pipeline.workers < 6', do: scale(6) }
    - { name: down, when: 'pipeline.arrivals <= 170 && pipeline.workers > 5', do: scale(5) }
---
# Restarts and scales a pipeline that it never started.
apiVersion: watchbill.dev/v1
kind: Ruleset
metadata: { name: never-starts }
spec:
  rules:
    - { name: staff, when: 'pipeline.workers < spec.workers', do: scale(spec.workers) }
    - { name: up, when: 'pipeline.latency > spec.latencyLimit && pipeline.workers < 8', do: scale(pipeline.workers + 1) }
    - { name: kick, when: 'pipeline.workers == 8', do: restart() }
---
# Starts the pipeline, and gives it no workers.
apiVersion: watchbill.dev/v1
kind: Ruleset
metadata: { name: never-staffs }
spec:
  rules:
    - { name: begin, when: 'pipeline.status == "stopped"', do: start() }
---
# Keeps spec.workers whatever happens.
apiVersion: watchbill.dev/v1
kind: Ruleset
metadata: { name: fixed }
spec:
  rules:
    - { name: begin, when: 'pipeline.status == "stopped"', do: start() }
    - { name: staff, when: pipeline.workers < spec.workers, do: scale(spec.workers) }
---
# Fails once the queue is empty.
apiVersion: watchbill.dev/v1
kind: Ruleset
metadata: { name: divides }
spec:
  rules:
    - { name: begin, when: 'pipeline.status == "stopped"', do: start() }
    - { name: staff, when: pipeline.workers < spec.workers, do: scale(spec.workers) }
    - { name: ratio, when: '1000 / pipeline.queue > 2000', do: restart() }
---
# Restarts so seldom that a window of 50 rounds sees it only twice.
apiVersion: watchbill.dev/v1
kind: Ruleset
metadata: { name: patient }
spec:
  memory:
    - { name: late, initial: 0, update: 'pipeline.latency > spec.latencyLimit && pipeline.latency >= memory.last ? memory.late + 1 : 0' }
    - { name: last, initial: 0, update: pipeline.latency }
  rules:
    - { name: begin, when: 'pipeline.status == "stopped"', do: start() }
    - { name: staff, when: pipeline.workers < spec.workers, do: scale(spec.workers) }
    - { name: up, when: 'pipeline.latency > spec.latencyLimit && pipeline.workers < 8', do: scale(pipeline.workers + 1) }
    - { name: kick, when: 'memory.late >= 12 && pipeline.workers > spec.workers', do: restart(), set: { late: 0 } }
---
# Reads the target, but an earlier rule does not heed it.
apiVersion: watchbill.dev/v1
kind: Ruleset
metadata: { name: parks }
spec:
  rules:
    - { name: begin, when: 'pipeline.status == "stopped"', do: start() }
    - { name: staff, when: pipeline.workers < spec.workers, do: scale(spec.workers) }
    - { name: park, when: 'target.state == "maintenance"', do: scale(0) }
---
# Overshoots on one reading, and comes down on one that is still true.
apiVersion: watchbill.dev/v1
kind: Ruleset
metadata: { name: staler }
spec:
  reads: [{ field: pipeline.latency, every: 20 }]
  rules:
    - { name: begin, when: 'pipeline.status == "stopped"', do: start() }
    - { name: staff, when: pipeline.workers < spec.workers, do: scale(spec.workers) }
    - { name: up, when: 'pipeline.latency > 600 && pipeline.workers < 16', do: scale(pipeline.workers + 1) }
    - { name: down, when: 'pipeline.latency <= 300 && pipeline.workers > spec.workers', do: scale(pipeline.workers - 1) }
---
# Two rules take turns slowly, with no load to call for it.
apiVersion: watchbill.dev/v1
kind: Ruleset
metadata: { name: metronome }
spec:
  memory: [{ name: age, initial: 0, update: memory.age + 1 }]
  rules:
    - { name: begin, when: 'pipeline.status == "stopped"', do: start() }
    - { name: staff, when: pipeline.workers < spec.workers, do: scale(spec.workers) }
    - { name: up, when: 'pipeline.workers == 4 && memory.age >= 10', do: scale(8), set: { age: 0 } }
    - { name: down, when: 'pipeline.workers == 8 && memory.age >= 10', do: scale(4), set: { age: 0 } }
---
# Tries a failing migration for ever.
apiVersion: watchbill.dev/v1
kind: Ruleset
metadata: { name: retries }
spec:
  rules:
    - { name: begin, when: 'pipeline.status == "stopped"', do: start() }
    - { name: staff, when: pipeline.workers < spec.workers, do: scale(spec.workers) }
    - { name: save, when: pipeline.backupAge < 0, do: backup() }
    - { name: undo, when: 'pipeline.migration == "failed"', do: restore() }
    - { name: upgrade, when: 'pipeline.version != spec.version && pipeline.migration == "none"', do: migrate() }
---
# Migrates once, with no way back.
apiVersion: watchbill.dev/v1
kind: Ruleset
metadata: { name: reckless }
spec:
  memory: [{ name: tried, initial: false }]
  rules:
    - { name: begin, when: 'pipeline.status == "stopped"', do: start() }
    - { name: staff, when: pipeline.workers < spec.workers, do: scale(spec.workers) }
    - { name: upgrade, when: '!memory.tried && pipeline.migration == "none"', do: migrate(), set: { tried: true } }
---
# Sets the workers in every round.
apiVersion: watchbill.dev/v1
kind: Ruleset
metadata: { name: busy }
spec:
  rules:
    - { name: begin, when: 'pipeline.status == "stopped"', do: start() }
    - { name: staff, when: 'true', do: scale(spec.workers) }
---
# Sound: leaves room between its thresholds.
apiVersion: watchbill.dev/v1
kind: Ruleset
metadata: { name: gap }
spec:
  rules:
    - { name: begin, when: 'pipeline.status == "stopped"', do: start() }
    - { name: staff, when: pipeline.workers < spec.workers, do: scale(spec.workers) }
    - { name: up, when: 'pipeline.latency > 600 && pipeline.workers < 8', do: scale(pipeline.workers + 1) }
    - { name: down, when: 'pipeline.latency < 120 && pipeline.workers > spec.workers', do: scale(pipeline.workers - 1) }
---
# Sound: sizes the workers to the arrivals.
apiVersion: watchbill.dev/v1
kind: Ruleset
metadata: { name: tracker }
spec:
  rules:
    - { name: begin, when: 'pipeline.status == "stopped"', do: start() }
    - { name: track, when: 'pipeline.workers != pipeline.arrivals / 40 + 2', do: scale(pipeline.arrivals / 40 + 2) }
---
# Sound: reads seldom, but acts at most once on a reading.
apiVersion: watchbill.dev/v1
kind: Ruleset
metadata: { name: waits }
spec:
  reads: [{ field: pipeline.latency, every: 5 }]
  memory: [{ name: age, initial: 0, update: memory.age + 1 }]
  rules:
    - { name: begin, when: 'pipeline.status == "stopped"', do: start() }
    - { name: staff, when: pipeline.workers < spec.workers, do: scale(spec.workers) }
    - { name: up, when: 'memory.age >= 6 && pipeline.latency > 600 && pipeline.workers < 8', do: scale(pipeline.workers + 1), set: { age: 0 } }
    - { name: down, when: 'memory.age >= 6 && pipeline.latency < 120 && pipeline.workers > spec.workers', do: scale(pipeline.workers - 1), set: { age: 0 } }
---
# Sound: scales up at once, and down only after five rounds with workers to spare.
apiVersion: watchbill.dev/v1
kind: Ruleset
metadata: { name: stabilised }
spec:
  memory:
    - { name: wanted, initial: 0, update: (pipeline.arrivals + 29) / 30 }
    - { name: spare, initial: 0, update: 'memory.wanted < pipeline.workers ? memory.spare + 1 : 0' }
  rules:
    - { name: begin, when: 'pipeline.status == "stopped"', do: start() }
    - { name: up, when: memory.wanted > pipeline.workers, do: scale(memory.wanted) }
    - { name: down, when: memory.spare >= 5, do: scale(memory.wanted), set: { spare: 0 } }
---
# Swings between 3 and 30 workers, with 400 rounds from one reversal to the next.
apiVersion: watchbill.dev/v1
kind: Ruleset
metadata: { name: tide }
spec:
  memory: [{ name: age, initial: 0, update: memory.age + 1 }]
  rules:
    - { name: begin, when: 'pipeline.status == "stopped"', do: start() }
    - { name: up, when: 'pipeline.workers < 30 && memory.age >= 200', do: scale(30), set: { age: 0 } }
    - { name: down, when: 'pipeline.workers != 3 && (pipeline.workers == 0 || memory.age >= 200)', do: scale(3), set: { age: 0 } }
---
# Sizes the workers to the highest queue in a window, as KEDA does.
apiVersion: watchbill.dev/v1
kind: Ruleset
metadata: { name: by-queue }
spec:
  params: [{ name: perWorker, default: 10 }, { name: window, default: 600 }]
  windows: [{ name: wanted, seconds: params.window, of: 'math.least(100, pipeline.queue / params.perWorker + 1)' }]
  rules:
    - { name: begin, when: 'pipeline.status == "stopped"', do: start() }
    - { name: up, when: windows.wanted.max > pipeline.workers, do: scale(windows.wanted.max) }
    - { name: down, when: windows.wanted.max < pipeline.workers, do: scale(windows.wanted.max) }
---
# Sound only while workers start at once: it adds one whenever the queue grows.
apiVersion: watchbill.dev/v1
kind: Ruleset
metadata: { name: hasty }
spec:
  rules:
    - { name: begin, when: 'pipeline.status == "stopped"', do: start() }
    - { name: staff, when: pipeline.workers < spec.workers, do: scale(spec.workers) }
    - { name: up, when: 'pipeline.latency > 600 && pipeline.processed <= pipeline.arrivals', do: scale(pipeline.workers + 1) }
    - { name: down, when: 'pipeline.latency < 120 && pipeline.workers > spec.workers', do: scale(spec.workers) }
---
# Sound: follows a recorded signal.
apiVersion: watchbill.dev/v1
kind: Ruleset
metadata: { name: follower }
spec:
  rules:
    - { name: begin, when: 'pipeline.status == "stopped"', do: start() }
    - { name: follow, when: pipeline.workers != pipeline.signal1, do: scale(pipeline.signal1) }
---
# Sound: adds workers once latency has been high for 15 minutes.
apiVersion: watchbill.dev/v1
kind: Ruleset
metadata: { name: sustained }
spec:
  windows: [{ name: latency, seconds: 900, of: pipeline.latency }]
  rules:
    - { name: up, when: 'windows.latency.min > spec.latencyLimit && pipeline.workers < 10', do: scale(10) }
---
# Sound: has many workers by day, and none at night.
apiVersion: watchbill.dev/v1
kind: Ruleset
metadata: { name: office-hours }
spec:
  values: [{ name: wanted, value: 'time.now / 3600 % 24 >= 8 && time.now / 3600 % 24 < 18 ? 20 : 0' }]
  rules:
    - { name: size, when: pipeline.workers != values.wanted, do: scale(values.wanted) }
---
# Names the time, but for a cooldown, and so keeps no schedule.
apiVersion: watchbill.dev/v1
kind: Ruleset
metadata: { name: timed-cooldown }
spec:
  memory: [{ name: raisedAt, initial: 0 }]
  rules:
    - { name: up, when: 'pipeline.queue > 0 && pipeline.workers < 30', do: scale(30), set: { raisedAt: time.now } }
    - { name: down, when: 'pipeline.workers > 1 && time.now - memory.raisedAt >= 3000', do: scale(1) }
---
# Rests for half an hour at each end of its swing.
apiVersion: watchbill.dev/v1
kind: Ruleset
metadata: { name: long-windows }
spec:
  windows: [{ name: queue, seconds: 1800, of: pipeline.queue }]
  rules:
    - { name: up, when: 'windows.queue.min > 0 && pipeline.workers < 100', do: scale(100) }
    - { name: down, when: 'windows.queue.max == 0 && pipeline.workers > 1', do: scale(1) }
