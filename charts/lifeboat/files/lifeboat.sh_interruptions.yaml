---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: interruptions.lifeboat.sh
spec:
  group: lifeboat.sh
  names:
    kind: Interruption
    listKind: InterruptionList
    plural: interruptions
    shortNames:
    - intr
    singular: interruption
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.node.name
      name: Node
      type: string
    - jsonPath: .spec.event.kind
      name: Kind
      type: string
    - jsonPath: .spec.mode
      name: Mode
      type: string
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .status.podsLeft
      name: Left
      type: integer
    - jsonPath: .spec.deadline
      name: Deadline
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.message
      name: Message
      type: string
    - jsonPath: .spec.event.source
      name: Source
      priority: 1
      type: string
    - jsonPath: .spec.until
      name: Until
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Interruption is one event for one node. Creating one asks for
          a drain, and deleting it cancels that.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: Spec says which node is interrupted, by what, and on which
              terms.
            properties:
              deadline:
                description: Deadline is when the machine goes, whatever Lifeboat
                  does.
                format: date-time
                pattern: ^[-0-9]+T\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]([01]\d|2[0-3]):[0-5]\d)$
                type: string
              downAt:
                description: DownAt is when the machine stops. The Interruption completes
                  if the node turns Ready after that.
                format: date-time
                pattern: ^[-0-9]+T\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]([01]\d|2[0-3]):[0-5]\d)$
                type: string
              end:
                description: End ends an Interruption. Unlike deleting it, this holds
                  against a redelivery.
                enum:
                - complete
                - cancel
                type: string
              event:
                description: Event is absent from an Interruption that was made by
                  hand.
                properties:
                  fromCloud:
                    description: FromCloud marks a cloud's own notice. A forced one
                      is acted on even while Lifeboat is paused.
                    type: boolean
                  id:
                    description: ID is the sender's own name for the event.
                    maxLength: 1024
                    type: string
                  kind:
                    description: Kind is one of a fixed set of names for each source.
                    type: string
                  selector:
                    description: Selector is the label selector that chose the node,
                      if one did.
                    type: string
                  sentAt:
                    description: SentAt is when its latest version was sent.
                    format: date-time
                    pattern: ^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{6}Z$
                    type: string
                  source:
                    description: Source is the name of the source that recorded it,
                      and that answers its sender.
                    type: string
                type: object
              expiresAt:
                description: ExpiresAt is when the Interruption completes by itself.
                format: date-time
                pattern: ^[-0-9]+T\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]([01]\d|2[0-3]):[0-5]\d)$
                type: string
              hook:
                description: Hook is the lifecycle action that waits for this Interruption.
                properties:
                  endedAt:
                    description: EndedAt is when the outcome became known.
                    format: date-time
                    pattern: ^[-0-9]+T\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]([01]\d|2[0-3]):[0-5]\d)$
                    type: string
                  group:
                    type: string
                  heartbeatAt:
                    description: HeartbeatAt is when the last heartbeat was sent.
                    format: date-time
                    pattern: ^[-0-9]+T\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]([01]\d|2[0-3]):[0-5]\d)$
                    type: string
                  heartbeatDenied:
                    description: HeartbeatDenied says that the IAM role may not send
                      heartbeats.
                    type: boolean
                  name:
                    type: string
                  outcome:
                    description: Outcome is absent until the action has ended.
                    enum:
                    - completed
                    - lost
                    - denied
                    type: string
                  region:
                    type: string
                  startedAt:
                    description: StartedAt is when the instance began to wait.
                    format: date-time
                    pattern: ^[-0-9]+T\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]([01]\d|2[0-3]):[0-5]\d)$
                    type: string
                  timeoutSeconds:
                    description: TimeoutSeconds is the hook's heartbeat timeout, once
                      it has been read.
                    format: int32
                    type: integer
                  token:
                    description: Token tells this action from a later one of the same
                      instance. It is never logged.
                    type: string
                required:
                - group
                - name
                type: object
              maxUnavailable:
                anyOf:
                - type: integer
                - type: string
                description: 'MaxUnavailable is a further limit among the nodes of
                  the same event: a count or a percentage.'
                x-kubernetes-int-or-string: true
                x-kubernetes-validations:
                - message: must be a count from 1, or a percentage from 1% to 100%
                  rule: 'type(self) == int ? self >= 1 && self <= 1000000 : self.matches(''^(100|[1-9][0-9]?)%$'')'
              mode:
                default: voluntary
                description: Mode says how far Lifeboat goes with a node.
                enum:
                - voluntary
                - forced
                - cordon
                - notify
                type: string
              node:
                description: Node is the interrupted node. A new node of the same
                  name inherits nothing.
                properties:
                  instance:
                    description: Instance is the end of the node's provider ID, where
                      the event named a machine.
                    maxLength: 253
                    minLength: 1
                    type: string
                  name:
                    description: Name is absent while the instance has not joined
                      the cluster.
                    maxLength: 253
                    pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                    type: string
                  uid:
                    description: UID is filled in by Lifeboat.
                    type: string
                type: object
                x-kubernetes-validations:
                - message: name is required
                  rule: has(self.name) || has(self.instance)
                - message: name cannot be changed
                  rule: '!has(oldSelf.name) || (has(self.name) && self.name == oldSelf.name)'
              notBefore:
                description: NotBefore is the earliest time at which anything is done.
                format: date-time
                pattern: ^[-0-9]+T\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]([01]\d|2[0-3]):[0-5]\d)$
                type: string
              poweredOff:
                description: PoweredOff says that the cloud reports the machine as
                  stopped or terminated.
                type: boolean
              reason:
                description: Reason is the sender's own words.
                maxLength: 1024
                type: string
              rebootAfter:
                description: RebootAfter is the time before which a reboot does not
                  end the Interruption.
                format: date-time
                pattern: ^[-0-9]+T\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]([01]\d|2[0-3]):[0-5]\d)$
                type: string
              skipAdmission:
                description: SkipAdmission lets the cordon mode start at once.
                type: boolean
              until:
                default: manual
                description: Until says what ends an Interruption.
                enum:
                - reboot
                - complete
                - manual
                type: string
              whenBlocked:
                description: WhenBlocked overrides voluntary.whenBlocked.
                enum:
                - wait
                - cordon
                type: string
            required:
            - node
            type: object
            x-kubernetes-validations:
            - message: end cannot be taken back
              rule: '!has(oldSelf.end) || has(self.end)'
            - message: notBefore must not be after the deadline
              rule: '!has(self.notBefore) || !has(self.deadline) || self.notBefore
                <= self.deadline'
          status:
            description: Status says how far an Interruption has come, and what it
              waits for.
            properties:
              answered:
                description: Answered is the number of the last transition that the
                  sender has been told of.
                format: int32
                type: integer
              archived:
                description: Archived says that it is finished, its node gone and
                  its sender answered, so no replica holds it in memory.
                type: boolean
              bootID:
                description: BootID is the boot ID that a reboot has to change.
                type: string
              escalatedFor:
                description: EscalatedFor is the deadline that turned a voluntary
                  drain forced.
                format: date-time
                type: string
              forcedAt:
                description: ForcedAt is when the drain turned forced. Last calls
                  are counted from it.
                format: date-time
                type: string
              message:
                description: Message says in plain words what is being waited for.
                type: string
              phase:
                description: Phase is a step in an Interruption's life.
                enum:
                - Scheduled
                - Waiting
                - Draining
                - Drained
                - Completed
                - Cancelled
                type: string
              podsDeleted:
                description: PodsDeleted counts the pods that were deleted at their
                  last call.
                format: int32
                type: integer
              podsEvicted:
                description: PodsEvicted counts the pods that went through the Eviction
                  API.
                format: int32
                type: integer
              podsGoneAt:
                description: PodsGoneAt is when the wait for volumes to detach began.
                format: date-time
                type: string
              podsLeft:
                description: PodsLeft counts the pods that a drain would move and
                  that are still on the node.
                format: int32
                type: integer
              putOff:
                description: PutOff says that someone uncordoned the node, so nothing
                  happens until the drain escalates.
                type: boolean
              transitions:
                description: Transitions holds the latest entry into each phase, oldest
                  first.
                items:
                  description: Transition is an entry into a phase.
                  properties:
                    at:
                      format: date-time
                      type: string
                    number:
                      description: Number counts the Interruption's transitions from
                        1.
                      format: int32
                      type: integer
                    phase:
                      description: Phase is a step in an Interruption's life.
                      enum:
                      - Scheduled
                      - Waiting
                      - Draining
                      - Drained
                      - Completed
                      - Cancelled
                      type: string
                  required:
                  - at
                  - number
                  - phase
                  type: object
                maxItems: 6
                type: array
                x-kubernetes-list-type: atomic
              waitingFor:
                description: WaitingFor is the message's cause in one word.
                type: string
            type: object
            x-kubernetes-validations:
            - message: a finished Interruption stays finished
              rule: '!has(oldSelf.phase) || !(oldSelf.phase in [''Completed'', ''Cancelled''])
                || (has(self.phase) && self.phase == oldSelf.phase)'
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
