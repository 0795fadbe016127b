# Code generated from the Go types by make generate. DO NOT EDIT.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: pipelines.watchbill.dev
spec:
  group: watchbill.dev
  names:
    categories:
    - watchbill
    kind: Pipeline
    plural: pipelines
    singular: pipeline
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.ruleset
      name: Ruleset
      type: string
    - jsonPath: .spec.environment
      name: Environment
      priority: 1
      type: string
    - jsonPath: .status.leader
      name: Leader
      type: string
    - jsonPath: .status.round
      name: Round
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Status
      type: string
    name: v1
    schema:
      openAPIV3Schema:
        description: A Pipeline is one simulated pipeline and the state desired of
          it.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            properties:
              environment:
                description: environment names the Environment that the pipeline is
                  a member of.
                type: string
              export:
                description: export lists fields whose gauges are exported even if
                  no rule reads them, such as pipeline.latency. They cost no read.
                items:
                  enum:
                  - pipeline.status
                  - pipeline.workers
                  - pipeline.latency
                  - pipeline.queue
                  - target.state
                  - pipeline.arrivals
                  - pipeline.processed
                  - pipeline.version
                  - pipeline.migration
                  - pipeline.backupAge
                  - pipeline.ready
                  - pipeline.utilization
                  - pipeline.dropped
                  - pipeline.signal1
                  - pipeline.signal2
                  - pipeline.signal3
                  - pipeline.signal4
                  - pipeline.pending
                  - environment.freeWorkers
                  - target.load
                  - target.connections
                  type: string
                type: array
              feeds:
                description: feeds names a pipeline or set of the same environment,
                  at which all that this one processes arrives in the next round.
                type: string
              interval:
                default: 15s
                description: interval is the wall-clock time between rounds. It is
                  a duration such as 90s or 16m, or a number of seconds.
                x-kubernetes-preserve-unknown-fields: true
              latencyLimit:
                default: 16m
                description: latencyLimit is the latency, in whole seconds, above
                  which a round is exceeded. It is a duration such as 90s or 16m,
                  or a number of seconds.
                x-kubernetes-preserve-unknown-fields: true
              ruleset:
                description: ruleset names the ruleset that the pipeline's controller
                  applies.
                type: string
              simulation:
                default: {}
                description: simulation describes the world.
                properties:
                  arrivals:
                    default: 80
                    description: arrivals is the nominal number of items that arrive
                      in a round. It may be 0 in an environment, where another member
                      can feed this one.
                    format: int64
                    maximum: 1000000000
                    minimum: 0
                    type: integer
                  currentArrivals:
                    description: currentArrivals makes pipeline.arrivals give the
                      round that is beginning, as a gauge of demand does, and not
                      the round before.
                    type: boolean
                  incidents:
                    description: incidents lists what else goes wrong.
                    items:
                      properties:
                        at:
                          description: at is the round in which it strikes.
                          format: int64
                          maximum: 1000000000
                          minimum: 0
                          type: integer
                        every:
                          description: every repeats a scheduled incident with this
                            period in rounds.
                          format: int64
                          maximum: 1000000000
                          minimum: 1
                          type: integer
                        kind:
                          description: kind is maintenance, crash, lostWorkers, hang
                            or metricOutage.
                          enum:
                          - maintenance
                          - crash
                          - lostWorkers
                          - hang
                          - metricOutage
                          type: string
                        perDay:
                          description: perDay is how often it strikes on average in
                            a day of model time.
                          maximum: 1440
                          minimum: 0
                          type: number
                        rounds:
                          description: rounds is how long maintenance or a metric
                            outage lasts. Left out, it is 30.
                          format: int64
                          maximum: 1000000000
                          minimum: 1
                          type: integer
                        workers:
                          description: workers is how many workers are lost. Left
                            out, it is 1.
                          format: int64
                          maximum: 1000000
                          minimum: 1
                          type: integer
                      required:
                      - kind
                      type: object
                    type: array
                  initial:
                    default: {}
                    description: initial is the state before round 0.
                    properties:
                      latency:
                        default: 5m
                        description: latency is what round 0 reads, in whole seconds.
                          It is a duration such as 90s or 16m, or a number of seconds.
                        x-kubernetes-preserve-unknown-fields: true
                      queue:
                        default: 400
                        description: queue is the number of items that wait.
                        format: int64
                        maximum: 1000000000000
                        minimum: 0
                        type: integer
                      version:
                        description: version is the version installed. Left out, it
                          is spec.version.
                        format: int64
                        maximum: 1000000000
                        minimum: 1
                        type: integer
                      workers:
                        description: workers makes the pipeline begin running, with
                          this many ready. Left out, it begins stopped and has none.
                        format: int64
                        maximum: 1000000
                        minimum: 0
                        type: integer
                    type: object
                  latency:
                    description: latency is nominal, the queue divided by the nominal
                      arrivals, or wait, the age of the oldest waiting item. Left
                      out, it is wait if the load varies, and otherwise nominal.
                    enum:
                    - nominal
                    - wait
                    type: string
                  load:
                    description: load makes the arrivals vary around the nominal number.
                    properties:
                      bursts:
                        description: bursts are windows of higher or lower load.
                        items:
                          properties:
                            every:
                              description: every, if given, repeats the window with
                                this period in rounds.
                              format: int64
                              maximum: 1000000000
                              minimum: 1
                              type: integer
                            from:
                              description: from is the first round.
                              format: int64
                              maximum: 1000000000
                              minimum: 0
                              type: integer
                            percent:
                              description: 'percent is the arrivals in the window,
                                as a share of what they would be: 300 triples them.'
                              format: int64
                              maximum: 100000
                              minimum: 0
                              type: integer
                            to:
                              description: to is the last round.
                              format: int64
                              maximum: 1000000000
                              minimum: 0
                              type: integer
                          required:
                          - from
                          - to
                          - percent
                          type: object
                        type: array
                      noisePercent:
                        description: noisePercent moves each round's arrivals by a
                          seeded, uniform share of up to this much either way.
                        format: int64
                        maximum: 100
                        minimum: 0
                        type: integer
                      trace:
                        description: trace replays recorded arrivals.
                        properties:
                          column:
                            description: column is the heading of the file's values,
                              or their column's number from 1.
                            type: string
                          events:
                            description: events says that each row of the file is
                              one arrival.
                            type: boolean
                          file:
                            description: file is a CSV file of timestamp,value rows,
                              relative to the document. Reading the document replaces
                              it with values and step.
                            type: string
                          gaps:
                            description: 'gaps says what a gap in the file is: hold
                              (the default) keeps the value before it, and outage
                              also makes the measurements missing.'
                            enum:
                            - hold
                            - outage
                            type: string
                          missing:
                            description: missing lists, in order, the values that
                              were not recorded. The load goes on, but its measurements
                              are missing.
                            items:
                              properties:
                                from:
                                  description: from is the first position.
                                  format: int64
                                  maximum: 1000000000
                                  minimum: 0
                                  type: integer
                                to:
                                  description: to is the last position.
                                  format: int64
                                  maximum: 1000000000
                                  minimum: 0
                                  type: integer
                              required:
                              - from
                              - to
                              type: object
                            type: array
                          nominal:
                            description: nominal is the value that stands for simulation.arrivals.
                              Left out, the values are items per round as they are.
                            maximum: 1000000000
                            minimum: 0.001
                            type: number
                          per:
                            description: per makes each value a rate over this time,
                              such as 1s. Fractions of an item are then carried from
                              round to round. It is a duration such as 90s or 16m,
                              or a number of seconds.
                            x-kubernetes-preserve-unknown-fields: true
                          percent:
                            description: 'percent scales every value: 200 doubles
                              them. Left out, it is 100.'
                            format: int64
                            maximum: 100000
                            minimum: 1
                            type: integer
                          shift:
                            description: shift is the number of rounds of the trace
                              that have passed before round 0.
                            format: int64
                            maximum: 1000000000
                            minimum: 0
                            type: integer
                          step:
                            description: step is the number of rounds for which each
                              value holds. Left out, it is 1.
                            format: int64
                            maximum: 1000000000
                            minimum: 1
                            type: integer
                          values:
                            description: values holds the load of each step in turn.
                            items:
                              maximum: 1000000000
                              minimum: 0
                              type: number
                            type: array
                        type: object
                      wave:
                        description: wave is a smooth rise and fall.
                        properties:
                          peak:
                            description: peak is the round of a peak.
                            format: int64
                            maximum: 1000000000
                            minimum: 0
                            type: integer
                          percent:
                            description: percent is how far above nominal the peak
                              lies, and how far below it the trough.
                            format: int64
                            maximum: 100
                            minimum: 0
                            type: integer
                          period:
                            description: period is the number of rounds from peak
                              to peak. Left out, it is a day of model time.
                            format: int64
                            maximum: 1000000000
                            minimum: 2
                            type: integer
                        required:
                        - percent
                        type: object
                    type: object
                  maintenance:
                    description: maintenance lists the windows in which the target
                      is closed.
                    items:
                      properties:
                        every:
                          description: every, if given, repeats the window with this
                            period in rounds.
                          format: int64
                          maximum: 1000000000
                          minimum: 1
                          type: integer
                        from:
                          description: from is the first round.
                          format: int64
                          maximum: 1000000000
                          minimum: 0
                          type: integer
                        to:
                          description: to is the last round.
                          format: int64
                          maximum: 1000000000
                          minimum: 0
                          type: integer
                      required:
                      - from
                      - to
                      type: object
                    type: array
                  metricDelay:
                    description: metricDelay is the age of the measurements that a
                      controller reads, rounded up to whole rounds. It is a duration
                      such as 90s or 16m, or a number of seconds.
                    x-kubernetes-preserve-unknown-fields: true
                  migration:
                    description: migration says how a change of version goes.
                    properties:
                      failPercent:
                        description: failPercent is the seeded chance that a migration
                          fails.
                        format: int64
                        maximum: 100
                        minimum: 0
                        type: integer
                      hangPercent:
                        description: hangPercent is the seeded chance that a migration
                          never ends.
                        format: int64
                        maximum: 100
                        minimum: 0
                        type: integer
                      rounds:
                        description: rounds is the length of a migration, in which
                          nothing is processed. Left out, it is 5.
                        format: int64
                        maximum: 1000000000
                        minimum: 1
                        type: integer
                      schedule:
                        description: schedule fixes the outcome of some migrations.
                          The first entry that matches decides.
                        items:
                          properties:
                            during:
                              description: during, if given, holds the round in which
                                the migration starts.
                              properties:
                                every:
                                  description: every, if given, repeats the window
                                    with this period in rounds.
                                  format: int64
                                  maximum: 1000000000
                                  minimum: 1
                                  type: integer
                                from:
                                  description: from is the first round.
                                  format: int64
                                  maximum: 1000000000
                                  minimum: 0
                                  type: integer
                                to:
                                  description: to is the last round.
                                  format: int64
                                  maximum: 1000000000
                                  minimum: 0
                                  type: integer
                              required:
                              - from
                              - to
                              type: object
                            outcome:
                              description: outcome is succeed, fail or hang.
                              enum:
                              - succeed
                              - fail
                              - hang
                              type: string
                            version:
                              description: version, if given, is the version migrated
                                to.
                              format: int64
                              maximum: 1000000000
                              minimum: 1
                              type: integer
                          required:
                          - outcome
                          type: object
                        type: array
                    type: object
                  perWorker:
                    default: 40
                    description: perWorker is the number of items that one worker
                      clears in a round.
                    format: int64
                    maximum: 1000000000
                    minimum: 1
                    type: integer
                  queueLimit:
                    description: queueLimit is the most items that can wait. The newest
                      beyond it are dropped, and that round is exceeded.
                    format: int64
                    maximum: 1000000000000
                    minimum: 0
                    type: integer
                  restartPenalty:
                    default: 40
                    description: restartPenalty is the number of items that a restart
                      puts back on the queue.
                    format: int64
                    maximum: 1000000000
                    minimum: 0
                    type: integer
                  roundLength:
                    description: roundLength is the model time of one round, in whole
                      seconds. Left out, it is 1m. Arrivals and perWorker stay per
                      round. It is a duration such as 90s or 16m, or a number of seconds.
                    x-kubernetes-preserve-unknown-fields: true
                  rounds:
                    description: rounds is how long the pipeline runs. Left out, it
                      runs for ever.
                    format: int64
                    maximum: 1000000000
                    minimum: 1
                    type: integer
                  seed:
                    description: seed, with the pipeline's name and the round, decides
                      all that is left to chance.
                    format: int64
                    type: integer
                  signals:
                    description: signals are up to four further recorded series, which
                      rules read as pipeline.signal1 to pipeline.signal4.
                    items:
                      properties:
                        column:
                          description: column is the heading of the file's values,
                            or their column's number from 1.
                          type: string
                        events:
                          description: events says that each row of the file is one
                            arrival.
                          type: boolean
                        file:
                          description: file is a CSV file of timestamp,value rows,
                            relative to the document. Reading the document replaces
                            it with values and step.
                          type: string
                        gaps:
                          description: 'gaps says what a gap in the file is: hold
                            (the default) keeps the value before it, and outage also
                            makes the measurements missing.'
                          enum:
                          - hold
                          - outage
                          type: string
                        missing:
                          description: missing lists, in order, the values that were
                            not recorded. The load goes on, but its measurements are
                            missing.
                          items:
                            properties:
                              from:
                                description: from is the first position.
                                format: int64
                                maximum: 1000000000
                                minimum: 0
                                type: integer
                              to:
                                description: to is the last position.
                                format: int64
                                maximum: 1000000000
                                minimum: 0
                                type: integer
                            required:
                            - from
                            - to
                            type: object
                          type: array
                        nominal:
                          description: nominal is the value that stands for simulation.arrivals.
                            Left out, the values are items per round as they are.
                          maximum: 1000000000
                          minimum: 0.001
                          type: number
                        per:
                          description: per makes each value a rate over this time,
                            such as 1s. Fractions of an item are then carried from
                            round to round. It is a duration such as 90s or 16m, or
                            a number of seconds.
                          x-kubernetes-preserve-unknown-fields: true
                        percent:
                          description: 'percent scales every value: 200 doubles them.
                            Left out, it is 100.'
                          format: int64
                          maximum: 100000
                          minimum: 1
                          type: integer
                        shift:
                          description: shift is the number of rounds of the trace
                            that have passed before round 0.
                          format: int64
                          maximum: 1000000000
                          minimum: 0
                          type: integer
                        step:
                          description: step is the number of rounds for which each
                            value holds. Left out, it is 1.
                          format: int64
                          maximum: 1000000000
                          minimum: 1
                          type: integer
                        values:
                          description: values holds the load of each step in turn.
                          items:
                            maximum: 1000000000
                            minimum: 0
                            type: number
                          type: array
                      type: object
                    type: array
                  startup:
                    description: startup is the time from adding a worker until it
                      works, rounded up to whole rounds. It is a duration such as
                      90s or 16m, or a number of seconds.
                    x-kubernetes-preserve-unknown-fields: true
                type: object
              suspend:
                description: suspend stops memory updates and rules. Reads and the
                  world go on.
                type: boolean
              version:
                default: 1
                description: version is the desired version of the pipeline's software.
                format: int64
                maximum: 1000000000
                minimum: 1
                type: integer
              workerPrice:
                description: workerPrice is what one worker costs per hour of model
                  time, in USD.
                maximum: 1000000
                minimum: 0
                type: number
              workers:
                default: 4
                description: workers is the desired number of workers.
                format: int64
                maximum: 1000000
                minimum: 0
                type: integer
            required:
            - ruleset
            type: object
          status:
            description: A Pipeline is where a pipeline stood at the operator's last
              look.
            properties:
              conditions:
                description: conditions are Ready, Reconciling and Stalled, of which
                  at most one is true.
                items:
                  properties:
                    lastTransitionTime:
                      format: date-time
                      type: string
                    message:
                      type: string
                    observedGeneration:
                      format: int64
                      type: integer
                    reason:
                      type: string
                    status:
                      type: string
                    type:
                      type: string
                  type: object
                type: array
              leader:
                description: leader is the node that leads the pipeline, if one does.
                type: string
              observedGeneration:
                description: observedGeneration is the generation of the object that
                  the conditions speak of.
                format: int64
                type: integer
              round:
                description: round is the number of rounds done.
                format: int64
                type: integer
              term:
                description: term numbers the present period of leadership.
                format: int64
                type: integer
              totals:
                description: totals are over all rounds done.
                properties:
                  actions:
                    format: int64
                    type: integer
                  dropped:
                    description: dropped counts the items that did not fit under the
                      queue limit.
                    format: int64
                    type: integer
                  exceededRounds:
                    description: exceededRounds counts the rounds that ended with
                      latency above the limit, or that dropped items.
                    format: int64
                    type: integer
                  peakQueue:
                    description: peakQueue is the longest queue at the end of a round.
                    format: int64
                    type: integer
                  pendingWorkerRounds:
                    description: pendingWorkerRounds sums, over the rounds, the workers
                      that were asked for and not granted.
                    format: int64
                    type: integer
                  reads:
                    format: int64
                    type: integer
                  restarts:
                    format: int64
                    type: integer
                  workerChanges:
                    description: workerChanges counts the scale actions.
                    format: int64
                    type: integer
                type: object
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
