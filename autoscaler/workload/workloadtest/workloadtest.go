// Package workloadtest makes up workloads for tests and benchmarks.
package workloadtest

import (
	"fmt"
	"math"
	"math/rand/v2"
)

// StepsPerDay is the number of values in a day of [Demand].
const StepsPerDay = 24 * 60 * 4

// Demand returns some days of total CPU at 15 s: a daily wave from 2 to 14 cores, with noise and about two bursts per day.
func Demand(seed uint64, days int) []float64 {
	var noise, burst float64

	random, demand := rand.New(rand.NewPCG(seed, 0)), make([]float64, days*StepsPerDay)

	for i := range demand {
		noise, burst = 0.97*noise+0.015*random.NormFloat64(), 0.97*burst
		if random.IntN(StepsPerDay/2) == 0 {
			burst += 0.5 + random.Float64()
		}

		wave := 8 - 6*math.Cos(2*math.Pi*float64(i)/StepsPerDay)
		demand[i] = math.Round(1000*wave*math.Exp(noise)*(1+burst)) / 1000
	}

	return demand
}

// CPUManifest returns an HPA with a CPU target in percent, a maximum of 100, and one more line of its spec.
func CPUManifest(name string, minReplicas, target int, more string) string {
	return fmt.Sprintf(`apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: %s}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: %[1]s}
  minReplicas: %d # the minimum
  maxReplicas: 100
  metrics:
    - type: Resource
      resource: {name: cpu, target: {type: Utilization, averageUtilization: %d}}
  %s
---
`, name, minReplicas, target, more)
}
