package spec

import "github.com/watchbill/watchbill/controller"

// The indexes of the fields in [Schema].
const (
	FieldStatus = iota
	FieldWorkers
	FieldLatency
	FieldQueue
	FieldTargetState
	FieldArrivals
	FieldProcessed
	FieldVersion
	FieldMigration
	FieldBackupAge
	FieldSpecWorkers
	FieldSpecLatencyLimit
	FieldSpecVersion
	FieldReady
	FieldUtilization
	FieldDropped
	// FieldSignal1 is the first of [MaxSignals] fields in a row.
	FieldSignal1
)

// The indexes of the fields in [Schema] that tell of an environment.
const (
	FieldPending = FieldSignal1 + MaxSignals + iota
	FieldFreeWorkers
	FieldTargetLoad
	FieldTargetConnections

	// FieldCount is the number of fields.
	FieldCount
)

// IsSignal reports whether a field is one of the signals.
func IsSignal(field int) bool { return field >= FieldSignal1 && field < FieldSignal1+MaxSignals }

// The indexes of the actions in [Schema].
const (
	ActionStart = iota
	ActionScale
	ActionRestart
	ActionBackup
	ActionMigrate
	ActionRestore
)

// Schema returns what rules may read of a pipeline, and do to it.
//
// The gauge of a string field is the index of its value in OneOf.
func Schema() controller.Schema {
	const integer, text = controller.IntType, controller.StringType

	workers := []string{"pipeline.workers", "pipeline.ready", "pipeline.pending"}

	return controller.Schema{
		Fields: []controller.Field{
			FieldStatus:           {Name: "pipeline.status", Type: text, OneOf: []string{"stopped", "running"}},
			FieldWorkers:          {Name: "pipeline.workers", Type: integer},
			FieldLatency:          {Name: "pipeline.latency", Type: integer},
			FieldQueue:            {Name: "pipeline.queue", Type: integer},
			FieldTargetState:      {Name: "target.state", Type: text, OneOf: []string{"maintenance", "open"}},
			FieldArrivals:         {Name: "pipeline.arrivals", Type: integer},
			FieldProcessed:        {Name: "pipeline.processed", Type: integer},
			FieldVersion:          {Name: "pipeline.version", Type: integer},
			FieldMigration:        {Name: "pipeline.migration", Type: text, OneOf: []string{"none", "running", "failed"}},
			FieldBackupAge:        {Name: "pipeline.backupAge", Type: integer},
			FieldSpecWorkers:      {Name: "spec.workers", Type: integer, Free: true},
			FieldSpecLatencyLimit: {Name: "spec.latencyLimit", Type: integer, Free: true},
			FieldSpecVersion:      {Name: "spec.version", Type: integer, Free: true},
			FieldReady:            {Name: "pipeline.ready", Type: integer},
			FieldUtilization:      {Name: "pipeline.utilization", Type: controller.DoubleType},
			FieldDropped:          {Name: "pipeline.dropped", Type: integer},
			FieldSignal1:          {Name: "pipeline.signal1", Type: integer},
			FieldSignal1 + 1:      {Name: "pipeline.signal2", Type: integer},
			FieldSignal1 + 2:      {Name: "pipeline.signal3", Type: integer},
			FieldSignal1 + 3:      {Name: "pipeline.signal4", Type: integer},

			FieldPending:           {Name: "pipeline.pending", Type: integer},
			FieldFreeWorkers:       {Name: "environment.freeWorkers", Type: integer},
			FieldTargetLoad:        {Name: "target.load", Type: controller.DoubleType},
			FieldTargetConnections: {Name: "target.connections", Type: integer},
		},
		Actions: []controller.Action{
			ActionStart:   {Name: "start", Changes: []string{"pipeline.status"}},
			ActionScale:   {Name: "scale", Args: []controller.Type{integer}, Changes: workers},
			ActionRestart: {Name: "restart", Changes: append([]string{"pipeline.queue"}, workers...)},
			ActionBackup:  {Name: "backup", Changes: []string{"pipeline.backupAge"}},
			ActionMigrate: {Name: "migrate", Changes: []string{"pipeline.migration"}},
			ActionRestore: {Name: "restore", Changes: []string{"pipeline.migration", "pipeline.version", "pipeline.queue"}},
		},
	}
}
