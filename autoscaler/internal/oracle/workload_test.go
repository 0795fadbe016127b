package oracle

import (
	"fmt"
	"slices"
	"strconv"
	"sync"
	"time"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// A workload plays a scenario's Deployment for the controller.
//
// All the pods that it could ever have exist from the start, and its selector picks
// those that it has now. So the controller's cache of pods is never out of date.
type workload struct {
	*scenario

	// done is closed once the workload has nothing more for this run of the controller.
	done chan struct{}

	mu sync.Mutex
	// seen is the replicas after each sync that was on time.
	seen []int64
	// readyAt has, for each replica, the first sync at which it is ready. The newest come last.
	readyAt []int
	// due is when the sync in progress was to begin, and zero before the first.
	due     time.Time
	stopped bool
	// late says that the last sync ended too late to count, though it may have scaled.
	late bool
}

func newWorkload(s *scenario) *workload {
	return &workload{scenario: s, readyAt: make([]int, s.replicas), done: make(chan struct{})}
}

// awaitsRestart reports whether the workload stopped so that the controller could be restarted.
func (w *workload) awaitsRestart() bool {
	return !w.late && w.restartAt > 0 && len(w.seen) == w.restartAt
}

// afterRestart returns the workload as a new controller finds it.
func (w *workload) afterRestart() *workload {
	return &workload{scenario: w.scenario, seen: w.seen, readyAt: w.readyAt, done: make(chan struct{})}
}

// nextSync ends the sync in progress, and returns when the next is due, or false if there is none.
func (w *workload) nextSync(now, first time.Time) (time.Time, bool) {
	w.mu.Lock()
	defer w.mu.Unlock()

	if w.stopped {
		return time.Time{}, false
	}

	if w.due.IsZero() {
		w.due = first

		return w.due, true
	}

	if w.late = now.Sub(w.due) > margin; !w.late {
		w.seen = append(w.seen, int64(len(w.readyAt)))
	}

	if w.stopped = w.late || len(w.seen) == w.syncs() || w.awaitsRestart(); w.stopped {
		close(w.done)
	}

	w.due = w.due.Add(syncPeriod)

	return w.due, !w.stopped
}

func (w *workload) resize(replicas int) {
	for len(w.readyAt) < replicas {
		w.readyAt = append(w.readyAt, len(w.seen)+w.startup)
	}

	w.readyAt = w.readyAt[:replicas]
}

func (w *workload) counts() (ready, starting int64) {
	for _, at := range w.readyAt {
		if at <= len(w.seen) {
			ready++
		}
	}

	return ready, int64(len(w.readyAt)) - ready
}

// Ready pods are numbered upwards from firstReady, and starting pods downwards from just below it.
const firstReady = 1000

func podName(number int64) string { return fmt.Sprint("web-", number) }

func (w *workload) scale() autoscalingv1.Scale {
	ready, starting := w.counts()

	numbers := "none"
	for number := firstReady - starting; number < firstReady+ready; number++ {
		numbers += fmt.Sprint(",", number)
	}

	return autoscalingv1.Scale{
		TypeMeta:   metav1.TypeMeta{APIVersion: "autoscaling/v1", Kind: "Scale"},
		ObjectMeta: metav1.ObjectMeta{Name: "web", Namespace: w.name},
		Spec:       autoscalingv1.ScaleSpec{Replicas: int32(ready + starting)},
		Status:     autoscalingv1.ScaleStatus{Replicas: int32(ready + starting + w.surge), Selector: "number in (" + numbers + ")"},
	}
}

func (w *workload) allPods(now time.Time) (pods []corev1.Pod) {
	container := func(name string, millicores, kibibytes int64) corev1.Container {
		return corev1.Container{Name: name, Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{
			"cpu": amount("cpu", millicores), "memory": amount("memory", kibibytes),
		}}}
	}

	running := func(since time.Time, ready corev1.ConditionStatus) corev1.PodStatus {
		return corev1.PodStatus{
			Phase: corev1.PodRunning, StartTime: &metav1.Time{Time: since},
			Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: ready, LastTransitionTime: metav1.Time{Time: since}}},
		}
	}

	for number := firstReady - w.pods; number < firstReady+w.pods; number++ {
		pod := corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Name: podName(number), Namespace: w.name, Labels: map[string]string{"number": strconv.FormatInt(number, 10)}},
			Spec:       corev1.PodSpec{Containers: []corev1.Container{container("app", appMillicores, appKiB), container("sidecar", sidecarMillicores, sidecarKiB)}},
			Status:     corev1.PodStatus{Phase: corev1.PodPending},
		}

		if number >= firstReady {
			pod.Status = running(now.Add(-time.Hour), corev1.ConditionTrue)
		} else if w.runsUnready {
			pod.Status = running(now, corev1.ConditionFalse)
		}

		pods = append(pods, pod)
	}

	return pods
}

// amount gives a series's value in Kubernetes's units.
func amount(name string, value int64) resource.Quantity {
	if name == "memory" {
		return *resource.NewQuantity(value<<10, resource.BinarySI)
	}

	return *resource.NewMilliQuantity(value, resource.DecimalSI)
}

// share is part i of total, of so many parts that add up to it exactly.
func share(total, i, parts int64) int64 { return (total + i) / parts }

// A sample is an item of any of the three metrics APIs.
type sample struct {
	Metadata        *metav1.ObjectMeta      `json:"metadata,omitempty"`
	DescribedObject *corev1.ObjectReference `json:"describedObject,omitempty"`
	Timestamp       metav1.Time             `json:"timestamp"`
	Value           resource.Quantity       `json:"value,omitzero"`
	Containers      []containerSample       `json:"containers,omitempty"`
}

type containerSample struct {
	Name  string              `json:"name"`
	Usage corev1.ResourceList `json:"usage"`
}

func (w *workload) timestamp() metav1.Time { return metav1.Time{Time: time.Now().Add(-w.sampleAge)} }

// samples splits a metric's present value into so many series. It returns false if the request is to fail.
func (w *workload) samples(name string, parts int64) (samples []sample, ok bool) {
	total := w.series[slices.IndexFunc(w.series, func(s series) bool { return s.name == name })].values[len(w.seen)]

	for i := int64(0); i < parts && total >= 0; i++ {
		samples = append(samples, sample{
			DescribedObject: &corev1.ObjectReference{Name: podName(firstReady + i)},
			Timestamp:       w.timestamp(), Value: amount(name, share(total, i, parts)),
		})
	}

	return samples, total != failed
}

// resourceSamples leaves out a resource that has no value, which fails its metric alone.
func (w *workload) resourceSamples() (samples []sample) {
	const distraction = 1_000_000 // for usage that the controller must not count

	ready, starting := w.counts()
	if !w.runsUnready {
		starting = 0
	}

	for i := -starting; i < ready; i++ {
		app, sidecar := corev1.ResourceList{}, corev1.ResourceList{}

		for _, s := range w.series {
			total, name := s.values[len(w.seen)], corev1.ResourceName(s.name)

			switch {
			case total < 0, name != corev1.ResourceCPU && name != corev1.ResourceMemory:
			case i < 0:
				app[name], sidecar[name] = amount(s.name, distraction), amount(s.name, distraction)
			case s.onlyApp:
				app[name], sidecar[name] = amount(s.name, share(total, i, ready)), amount(s.name, distraction)
			default:
				app[name], sidecar[name] = amount(s.name, share(total, 2*i, 2*ready)), amount(s.name, share(total, 2*i+1, 2*ready))
			}
		}

		samples = append(samples, sample{
			Metadata: &metav1.ObjectMeta{Name: podName(firstReady + i)}, Timestamp: w.timestamp(),
			Containers: []containerSample{{"app", app}, {"sidecar", sidecar}},
		})
	}

	return samples
}
