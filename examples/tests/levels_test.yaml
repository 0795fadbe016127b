files: [../levels]
tests:
  - name: level 1 installs once, and does not recover from a crash
    ruleset: level-1
    rounds:
      - input: { pipeline.status: stopped, pipeline.workers: 0 }
        expect: { actions: [start(), scale(4)], memory: { installed: true } }
      - input: { pipeline.status: stopped }
        expect: { actions: [] }

  - name: level 2 upgrades when the queue is empty
    ruleset: level-2
    memory: { installed: true, configured: 4 }
    rounds:
      - input: { spec.version: 2, pipeline.queue: 100 }
        expect: { actions: [] }
      - input: { pipeline.queue: 0 }
        expect: { actions: [migrate()], memory: { tried: 2 } }

  - name: level 3 backs up first, rolls a hung migration back, and does not try it again
    ruleset: level-3
    rounds:
      - input: { spec.version: 2, pipeline.queue: 0 }
        expect: { actions: [backup(), migrate()] }
      - repeat: 20
        expect: { rules: [wait-for-migration] }
      - expect: { actions: [restore()] }
      - repeat: 5
        expect: { actions: [] }

  - name: level 4 tells overload from a backlog
    ruleset: level-4
    rounds:
      - input: { pipeline.backupAge: 1, pipeline.latency: 20m, pipeline.queue: 1600, pipeline.arrivals: 200, pipeline.processed: 160 }
        expect: { rules: [flag-overload] }
      - input: { pipeline.arrivals: 80 }
        expect: { rules: [flag-backlog] }

  - name: level 5 learns what a worker clears, and scales to the load
    ruleset: level-5
    rounds:
      - input: { pipeline.backupAge: 1, pipeline.latency: 5m, pipeline.queue: 400, pipeline.arrivals: 300, pipeline.processed: 160 }
        expect: { actions: [scale(10)], memory: { perWorker: 40 } }
