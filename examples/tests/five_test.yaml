# Run with: watchbill test five_test.yaml
files: [../reference.yaml]
ruleset: five
tests:
  - name: starts a stopped pipeline and gives it its workers
    rounds:
      - input: { pipeline.status: stopped, pipeline.workers: 0, pipeline.latency: 5m }
        expect: { actions: [start(), scale(4)] }
      - repeat: 10
        expect: { actions: [] }

  - name: adds one worker per round up to 8, and takes them back at the limit
    rounds:
      - input: { pipeline.workers: 6, pipeline.latency: 1200 }
        expect: { actions: [scale(7)] }
      - input: { pipeline.latency: 1100 }
        expect: { actions: [scale(8)] }
      - input: { pipeline.latency: 961 }
        expect: { actions: [] }
      - input: { pipeline.latency: 960 }
        repeat: 4
        expect: { rules: [reclaim-worker], workers: 4 }
      - expect: { actions: [] }

  - name: restarts when latency has not fallen for three rounds
    rounds:
      - input: { pipeline.latency: 1000 }
        repeat: 3
        expect: { rules: [add-worker], memory: { stubborn: 2 } }
      - expect: { actions: [scale(8), restart()], workers: 4, memory: { stubborn: 0 } }

  - name: fights a maintenance window that it cannot see
    pipeline: reference
    expect:
      totals: { actions: 56, restarts: 12, peakQueue: 4440, exceededRounds: 48 }
      verdict: oscillates
