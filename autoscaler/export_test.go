package autoscaler

var (
	Convert = convert
	Names   = rulesetNames
)
