package deploy

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"example.com/space/cluster/internal/mode"
	"example.com/space/engine/lib/termtext"
)

// Component is the health of one workload. Ready counts only pods of the newest revision, and Problem is printable.
type Component = mode.Component

// rollout is a component with what explains its problem.
type rollout struct {
	Component
	diagnosis
	pod pod // the pod that has the problem; may be zero
}

// diagnosis is why a component is not ready.
type diagnosis struct {
	text     string
	severity severity
}

// severity says how likely a problem is to resolve by itself.
type severity int

const (
	transient severity = iota // part of any rollout
	uncertain                 // may resolve, as when an autoscaler adds a node
	failing                   // rarely resolves
	fatal                     // cannot resolve
)

// Components returns the health of each component, by name. There are none if the engine is stopped.
func (c *Cluster) Components(ctx context.Context) ([]Component, error) {
	workloads, err := c.workloads(ctx)
	if err != nil {
		return nil, err
	}
	rollouts, err := c.rollouts(ctx, workloads)
	components := make([]Component, len(rollouts))
	for i, rollout := range rollouts {
		components[i] = rollout.Component
	}
	return components, err
}

func (c *Cluster) workloads(ctx context.Context) ([]workload, error) {
	var all []workload
	for _, kind := range workloadKinds {
		found, err := list[workload](ctx, c, kind, engineObjects())
		if err != nil {
			return nil, err
		}
		all = append(all, found...)
	}
	// A drainer is pending for as long as its node is cordoned, which must not hold up a rollout.
	all = slices.DeleteFunc(all, func(w workload) bool { return w.Metadata.Name == drainer })
	slices.SortFunc(all, func(a, b workload) int { return cmp.Compare(a.Metadata.Name, b.Metadata.Name) })
	return all, nil
}

func (c *Cluster) rollouts(ctx context.Context, workloads []workload) ([]rollout, error) {
	pods, err := list[pod](ctx, c, kindPod, engineObjects())
	if err != nil {
		return nil, err
	}
	rollouts := make([]rollout, len(workloads))
	for i, workload := range workloads {
		rollouts[i] = assess(workload, pods)
		rollouts[i].Problem = termtext.Line(rollouts[i].text)
	}
	return rollouts, nil
}

func assess(w workload, pods []pod) rollout {
	r := rollout{Component: Component{Name: strings.TrimPrefix(w.Metadata.Name, "space-"), Wanted: w.Status.DesiredNumberScheduled}}
	if w.Spec.Replicas != nil {
		r.Wanted = *w.Spec.Replicas
	}
	outdated := false
	for _, pod := range pods {
		switch {
		case pod.Metadata.Labels[nameLabel] != w.Metadata.Name || !pod.live():
		case pod.Metadata.Annotations[checksumAnnotation] != w.Spec.Template.Metadata.Annotations[checksumAnnotation]:
			outdated = true
		case pod.ready():
			r.Ready++
		default:
			if found := pod.diagnosis(); r.text == "" || found.severity > r.severity {
				r.diagnosis, r.pod = found, pod
			}
		}
	}
	switch refused := conditionOf(w.Status.Conditions, "ReplicaFailure"); {
	case r.text != "":
	case w.Status.ObservedGeneration < w.Metadata.Generation:
		r.text = "waiting for Kubernetes"
	case refused.Status == "True":
		r.diagnosis = diagnosis{refused.Message, failing}
	case r.Wanted == 0:
		r.diagnosis = diagnosis{"no node can run it: check the nodes' labels and taints", uncertain}
	case outdated:
		r.text = "replacing its pods"
	case r.Ready < r.Wanted:
		r.diagnosis = diagnosis{"a pod is missing", uncertain}
	}
	return r
}

// crashesTolerated allows for a container that fails because another is not up yet.
const crashesTolerated = 2

// diagnosis says why a pod is not ready.
func (p pod) diagnosis() diagnosis {
	if scheduled := conditionOf(p.Status.Conditions, "PodScheduled"); scheduled.Status == "False" {
		return diagnosis{scheduled.Reason + ": " + scheduled.Message, uncertain}
	}
	status := p.container()
	if ended := cmp.Or(status.State.Terminated, status.LastState.Terminated); ended != nil && p.crashed() {
		found := diagnosis{strings.TrimSpace(fmt.Sprintf("CrashLoopBackOff: exited with status %d (%s) %s", ended.ExitCode,
			ended.Reason, ended.Message)), uncertain}
		if status.RestartCount >= crashesTolerated {
			found.severity = failing
		}
		return found
	}
	waiting := status.State.Waiting
	if waiting == nil && status.ContainerID != "" {
		return diagnosis{"running, but not ready", transient}
	} else if waiting == nil {
		return diagnosis{"starting", transient}
	}
	text := waiting.Reason + ": " + waiting.Message
	switch waiting.Reason {
	case "InvalidImageName", "ErrImageNeverPull":
		return diagnosis{text, fatal}
	case "ErrImagePull", "ImagePullBackOff", "CreateContainerConfigError", "CreateContainerError":
		return diagnosis{text, failing}
	default:
		return diagnosis{"starting", transient}
	}
}

func (p pod) crashed() bool {
	state := p.container().State
	return state.Terminated != nil ||
		state.Waiting != nil && (state.Waiting.Reason == "CrashLoopBackOff" || state.Waiting.Reason == "RunContainerError")
}
