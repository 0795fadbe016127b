# Code generated from the Go types by make generate. DO NOT EDIT.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: rulesets.watchbill.dev
spec:
  group: watchbill.dev
  names:
    categories:
    - watchbill
    kind: Ruleset
    plural: rulesets
    singular: ruleset
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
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
        description: A Ruleset is an operator's knowledge, as code.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            properties:
              memory:
                description: memory is what the controller keeps from round to round,
                  updated in this order.
                items:
                  properties:
                    initial:
                      description: initial is the first value, a literal. It fixes
                        the cell's type.
                      x-kubernetes-preserve-unknown-fields: true
                    name:
                      description: name is a CEL identifier.
                      type: string
                    update:
                      description: update, if given, is assigned to the cell in every
                        round before the rules run.
                      x-kubernetes-preserve-unknown-fields: true
                  type: object
                type: array
              reads:
                description: reads slows the reading of some fields. The others are
                  read every round.
                items:
                  properties:
                    every:
                      description: every is the number of rounds from one read to
                        the next, counted from round 0.
                      format: int64
                      type: integer
                    field:
                      description: field is the field's name, such as target.state.
                      type: string
                  type: object
                type: array
              rules:
                description: rules run in this order in every round.
                items:
                  properties:
                    do:
                      description: do is one call of an action.
                      x-kubernetes-preserve-unknown-fields: true
                    hold:
                      description: hold ends the round's rules without acting.
                      type: boolean
                    name:
                      description: name identifies the rule in series and messages.
                      type: string
                    set:
                      additionalProperties:
                        x-kubernetes-preserve-unknown-fields: true
                      description: set assigns memory cells after the action, all
                        from the values before any is assigned.
                      type: object
                    when:
                      description: when is the condition under which the rule fires.
                      x-kubernetes-preserve-unknown-fields: true
                  type: object
                type: array
            type: object
          status:
            description: A Ruleset is ready once it has compiled and is in the store.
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
              observedGeneration:
                description: observedGeneration is the generation of the object that
                  the conditions speak of.
                format: int64
                type: integer
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
