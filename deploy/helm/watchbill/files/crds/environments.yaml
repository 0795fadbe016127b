# Code generated from the Go types by make generate. DO NOT EDIT.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: environments.watchbill.dev
spec:
  group: watchbill.dev
  names:
    categories:
    - watchbill
    kind: Environment
    plural: environments
    singular: environment
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.members
      name: Members
      type: integer
    - jsonPath: .spec.workerQuota
      name: Quota
      type: integer
    - jsonPath: .status.workers
      name: Workers
      type: integer
    - jsonPath: .status.pending
      name: Pending
      type: integer
    - jsonPath: .status.loadPercent
      name: Load%
      type: integer
    - jsonPath: .status.leader
      name: Leader
      priority: 1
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
        description: 'An Environment is what pipelines share: a quota of workers,
          and one target that they all deliver to. Its members are the pipelines that
          name it.'
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            default: {}
            properties:
              capacity:
                description: capacity is the most items that the target accepts in
                  a round, from all the members together.
                format: int64
                maximum: 1000000000000000
                minimum: 1
                type: integer
              connections:
                description: connections is the most ready workers that the target
                  serves at its full capacity. With more, it accepts less, in proportion.
                format: int64
                maximum: 1000000000
                minimum: 1
                type: integer
              maintenance:
                description: maintenance lists the windows in which the target is
                  closed for all the members.
                items:
                  properties:
                    every:
                      description: every, if given, repeats the window with this period
                        in rounds.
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
              workerQuota:
                description: workerQuota is the most workers that the members hold
                  together. Those that they ask for beyond it are pending.
                format: int64
                maximum: 1000000000
                minimum: 0
                type: integer
            type: object
          status:
            description: An Environment is where an environment stood at the operator's
              last look.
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
              connections:
                description: connections is the number of ready workers that offered
                  items in the last round.
                format: int64
                type: integer
              leader:
                description: leader is the node that leads the environment and all
                  its members, if one does.
                type: string
              loadPercent:
                description: loadPercent is the items offered in the last round, in
                  percent of those that the target could accept.
                format: int64
                type: integer
              members:
                description: members is the number of pipelines in the store that
                  name it.
                format: int64
                type: integer
              observedGeneration:
                description: observedGeneration is the generation of the object that
                  the conditions speak of.
                format: int64
                type: integer
              overloadedRounds:
                description: overloadedRounds counts the rounds in which the target
                  did not accept all that was offered.
                format: int64
                type: integer
              pending:
                description: pending is the number of workers that they have asked
                  for, and that the quota has not granted.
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
                description: 'totals are over all members: the peak queue is the greatest
                  of theirs, and the rest are sums.'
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
              workers:
                description: workers is the number that the members hold.
                format: int64
                type: integer
            type: object
        required:
        - apiVersion
        - kind
        - metadata
        type: object
    served: true
    storage: true
    subresources:
      status: {}
