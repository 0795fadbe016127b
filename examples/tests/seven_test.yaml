files: [../database/fleet.yaml, ../database/seven.yaml]
ruleset: seven
tests:
  - name: adds no worker while the target is full
    rounds:
      - input: { target.load: 1.4, pipeline.latency: 30m }
        repeat: 10
        expect: { rules: [hold-when-target-is-full], actions: [] }
      - input: { target.load: 0.9 }
        expect: { actions: [scale(5)] }

  - name: one writer waits until the database has room
    pipeline: writers-0
    rounds:
      - at: 61
        repeat: 10
        expect: { actions: [], fields: { target.load: at least 1, pipeline.pending: 0 } }

  - name: all the writers recover, with no restart
    environment: database
    expect:
      totals: { restarts: 0, unrecoveredPipelines: 0 }
      verdict: settles

  - name: six keeps the database overloaded for good
    environment: database
    ruleset: six
    expect:
      totals: { actions: 45200, restarts: 9000, exceededRounds: 57400, unrecoveredPipelines: 100 }
      verdict: collapses
