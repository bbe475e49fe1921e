package deploy

import (
	"time"
)

// These types hold the few fields of Kubernetes objects that this package reads.

type metadata struct {
	Name, UID           string
	Generation          int64
	Labels, Annotations map[string]string
	CreationTimestamp   time.Time
	DeletionTimestamp   *time.Time
}

type named struct{ Metadata metadata }

type condition struct{ Type, Status, Reason, Message string }

func conditionOf(conditions []condition, name string) condition {
	for _, condition := range conditions {
		if condition.Type == name {
			return condition
		}
	}
	return condition{}
}

type workload struct {
	Metadata metadata
	Spec     struct {
		Replicas *int // nil in a DaemonSet
		Template named
	}
	Status struct {
		ObservedGeneration     int64
		DesiredNumberScheduled int
		Conditions             []condition
	}
}

type pod struct {
	Metadata metadata
	Spec     struct {
		NodeName   string
		Containers []struct {
			ReadinessProbe struct{ HTTPGet struct{ Scheme string } }
		}
	}
	Status struct {
		Phase, HostIP     string
		Conditions        []condition
		ContainerStatuses []container
	}
}

type container struct {
	ContainerID      string
	RestartCount     int
	State, LastState struct {
		Waiting    *struct{ Reason, Message string }
		Terminated *struct {
			Reason, Message string
			ExitCode        int
		}
	}
}

func (p pod) ready() bool { return conditionOf(p.Status.Conditions, "Ready").Status == "True" }

// live is false for a pod that is terminating, or was evicted.
func (p pod) live() bool {
	return p.Metadata.DeletionTimestamp == nil && p.Status.Phase != "Failed" && p.Status.Phase != "Succeeded"
}

// container returns the status of the pod's only container.
func (p pod) container() container {
	if len(p.Status.ContainerStatuses) == 0 {
		return container{}
	}
	return p.Status.ContainerStatuses[0]
}

type event struct{ Type, Reason, Message string }
