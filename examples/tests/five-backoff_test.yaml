files: [../reference.yaml]
ruleset: five-backoff
tests:
  - name: waits twice as long after each restart
    rounds:
      - input: { pipeline.latency: 1000 }
      - at: 3
        expect: { actions: [scale(8), restart()], memory: { patience: 6 } }
      - at: 9
        expect: { actions: [restart()], memory: { patience: 12 } }
    expect:
      totals: { restarts: 2 }

  - name: never waits for more than 48 rounds
    memory: { patience: 32, stubborn: 31, lastLatency: 1000 }
    rounds:
      - input: { pipeline.workers: 8, pipeline.latency: 1000 }
        expect: { actions: [restart()], memory: { patience: 48 } }

  - name: restarts seldom in a maintenance window
    pipeline: reference
    expect:
      totals: { actions: 22, restarts: 3, peakQueue: 4120, exceededRounds: 45 }
