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
                      description: initial is the first value, a literal.
                      x-kubernetes-preserve-unknown-fields: true
                    name:
                      description: name is a CEL identifier.
                      type: string
                    type:
                      description: type is that of the initial value unless given.
                      enum:
                      - bool
                      - int
                      - double
                      - string
                      type: string
                    update:
                      description: update, if given, is assigned to the cell in every
                        round before the rules run.
                      x-kubernetes-preserve-unknown-fields: true
                  type: object
                type: array
              params:
                description: params are the settings that can be changed without editing
                  an expression.
                items:
                  properties:
                    default:
                      description: default is the value, a literal, unless a setting
                        replaces it.
                      x-kubernetes-preserve-unknown-fields: true
                    max:
                      description: max is the greatest value that a setting or a search
                        may give a number.
                      x-kubernetes-preserve-unknown-fields: true
                    min:
                      description: min is the least value that a setting or a search
                        may give a number.
                      x-kubernetes-preserve-unknown-fields: true
                    name:
                      description: name is a CEL identifier.
                      type: string
                    type:
                      description: type is that of the default unless given. A double
                        among min and max makes it a double.
                      enum:
                      - bool
                      - int
                      - double
                      - string
                      type: string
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
                    record:
                      additionalProperties:
                        x-kubernetes-preserve-unknown-fields: true
                      description: record makes an entry in each of these windows,
                        computed together with set.
                      type: object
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
              values:
                description: values are named expressions, computed once in every
                  round before the rules, and not stored.
                items:
                  properties:
                    name:
                      description: name is a CEL identifier.
                      type: string
                    value:
                      description: value is the expression. It fixes the type.
                      x-kubernetes-preserve-unknown-fields: true
                    when:
                      description: when, if given, leaves the value missing in the
                        rounds in which it does not hold.
                      x-kubernetes-preserve-unknown-fields: true
                  type: object
                type: array
              windows:
                description: windows keep the recent history of a number.
                items:
                  properties:
                    name:
                      description: name is a CEL identifier.
                      type: string
                    of:
                      description: of, if given, makes an entry in every round in
                        which it is not missing.
                      x-kubernetes-preserve-unknown-fields: true
                    seconds:
                      description: 'seconds is the length: a number, or an expression
                        that names only params.'
                      x-kubernetes-preserve-unknown-fields: true
                    seed:
                      description: seed, if given, makes one more entry in the window's
                        first round, unless the length is 0.
                      x-kubernetes-preserve-unknown-fields: true
                    type:
                      description: type is int or double. Unless given, it is that
                        of the entries, or int if only rules make them.
                      enum:
                      - bool
                      - int
                      - double
                      - string
                      type: string
                    when:
                      description: when, if given, skips that entry in the rounds
                        in which it does not hold.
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
