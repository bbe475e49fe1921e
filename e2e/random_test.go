//go:build e2e

package e2e

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"testing"

	h "example.com/space/e2e/internal/harness"
	"example.com/space/e2e/internal/model"
	"example.com/space/engine"
)

const (
	randomRounds    = 40
	mostAtOnce      = 3
	mostInTheFamily = 4
)

// deck is dealt in full before it is shuffled again, so that every seed tries every verb.
var deck = []model.Verb{
	model.Count, model.Count, model.Count, model.Write, model.Write, model.Read, model.Read, model.Read, model.Pause, model.Pause,
	model.Suspend, model.Suspend, model.Wake, model.Wake, model.Snapshot, model.Snapshot, model.Rollback, model.Rollback,
	model.Fork, model.Fork, model.Restart, model.Delete,
}

// family is a sandbox and its forks, under random commands.
type family struct {
	t      *testing.T
	label  string
	random *rand.Rand
	model  *model.Model
	hand   []model.Verb
	// members and each one's snapshots are oldest first, so that a seed picks the same ones again.
	members   []string
	snapshots map[string][]string
}

func TestRandomOperationsMatchTheModel(t *testing.T) {
	long(t)
	seed := h.Decode[uint64](t, cmp.Or(os.Getenv("SPACE_E2E_SEED"), "1"))
	t.Logf("SPACE_E2E_SEED=%d", seed)
	f := &family{t: t, label: "--label=family=" + unique("f"), random: rand.New(rand.NewPCG(seed, 0)), snapshots: map[string][]string{}}
	first := space.Create(t, f.label, "--memory", "256m")
	first.Sh("echo 0 > file")
	f.model, f.members = model.New(first.ID), []string{first.ID}
	for range randomRounds {
		f.play(f.deal())
	}
	for _, member := range f.members {
		f.play([]model.Step{{Verb: model.Read, Sandbox: member}})
		h.Equal(t, "processes_lost", h.Decode[engine.Sandbox](t, space.Must(t, "inspect", member, "--json")).ProcessesLost, nil)
	}
}

// deal picks the steps of a round. Most are for one sandbox, so that they race.
func (f *family) deal() (steps []model.Step) {
	target := pick(f.random, f.members)
	for size := 1 + f.random.IntN(mostAtOnce); len(steps) < size; f.hand = f.hand[1:] {
		if len(f.hand) == 0 {
			f.hand = slices.Clone(deck)
			f.random.Shuffle(len(f.hand), func(i, j int) { f.hand[i], f.hand[j] = f.hand[j], f.hand[i] })
		}
		if f.random.IntN(4) == 0 {
			target = pick(f.random, f.members)
		}
		step := model.Step{Verb: f.hand[0], Sandbox: target, Value: 1 + f.random.IntN(1000)}
		if step.Verb == model.Rollback && len(f.snapshots[target]) > 0 {
			step.Other = pick(f.random, f.snapshots[target])
		}
		if f.admits(steps, step) {
			steps = append(steps, step)
		} else if len(steps) > 0 {
			break // it leads the next round
		}
	}
	return steps
}

func pick(random *rand.Rand, among []string) string { return among[random.IntN(len(among))] }

func has(steps []model.Step, sandbox string, verbs ...model.Verb) bool {
	return slices.ContainsFunc(steps, func(step model.Step) bool { return step.Sandbox == sandbox && slices.Contains(verbs, step.Verb) })
}

func (f *family) admits(round []model.Step, step model.Step) bool {
	// If a snapshot or fork captures a command half way, the command continues in the copy, at a time that no result
	// shows.
	both := append(slices.Clone(round), step)
	if has(both, step.Sandbox, model.Count, model.Write) && has(both, step.Sandbox, model.Snapshot, model.Fork) {
		return false
	}
	switch step.Verb {
	case model.Rollback:
		return step.Other != ""
	case model.Fork:
		return len(f.members) < mostInTheFamily
	case model.Delete:
		return len(f.members) > 1 && !slices.ContainsFunc(round, func(other model.Step) bool { return other.Verb == model.Delete })
	}
	return true
}

func commandFor(step model.Step) []string {
	inGuest := func(script string) []string { return []string{"exec", step.Sandbox, "--", "sh", "-ec", script} }
	switch step.Verb {
	case model.Count:
		return inGuest(h.CountScript(step.Value))
	case model.Write:
		return inGuest(fmt.Sprintf("echo %d > next.$$; mv next.$$ file", step.Value))
	case model.Read:
		return inGuest(h.CountScript(0) + "; cat file")
	case model.Snapshot:
		return []string{"snapshot", "create", step.Sandbox}
	case model.Rollback:
		return []string{"rollback", step.Sandbox, step.Other}
	}
	return []string{string(step.Verb), step.Sandbox}
}

// play runs the steps at once, and checks their results and the sandboxes' states against the model.
func (f *family) play(steps []model.Step) {
	f.t.Log("at once:")
	var commands []*h.Process
	for _, step := range steps {
		commands = append(commands, h.Start(f.t, space.Command(commandFor(step)...)))
	}
	for i, step := range steps {
		if !step.Verb.InGuest() {
			commands[i].Wait()
		}
	}
	// A command that was put to sleep half way ends only after a wake.
	var wakes []model.Step
	for _, member := range f.members {
		if has(steps, member, model.Count, model.Write, model.Read) && has(steps, member, model.Pause, model.Suspend) {
			wakes = append(wakes, model.Step{Verb: model.Wake, Sandbox: member, Failed: space.Run(f.t, "wake", member).Code != 0})
		}
	}
	for i := range steps {
		f.record(&steps[i], commands[i].Wait())
	}
	if !f.model.Apply(steps...) || !f.model.Apply(wakes...) {
		f.t.Fatalf("no order explains the last round, and then %+v, in %v", wakes, f.model)
	}

	states := map[string]engine.SandboxState{}
	for _, listed := range h.Decode[[]engine.Sandbox](f.t, space.Must(f.t, "ls", "--json", f.label)) {
		states[string(listed.ID)] = listed.State
	}
	if !f.model.Observe(states) {
		f.t.Fatalf("the states %v are in none of %v", states, f.model)
	}
	f.members = slices.Sorted(maps.Keys(states))
}

func (f *family) record(step *model.Step, result h.Result) {
	var err error
	switch step.Failed = result.Code != 0; {
	case step.Failed:
	case step.Verb == model.Count:
		_, err = fmt.Sscan(result.Stdout, &step.Saw.Memory)
	case step.Verb == model.Read:
		_, err = fmt.Sscan(result.Stdout, &step.Saw.Memory, &step.Saw.Disk)
	case step.Verb == model.Fork:
		step.Other = space.Adopt(f.t, result.OK()).ID
	case step.Verb == model.Snapshot:
		step.Other = space.AdoptSnapshot(f.t, result.OK())
		f.snapshots[step.Sandbox] = append(f.snapshots[step.Sandbox], step.Other)
	}
	f.t.Logf("  %s %s %s %d: code %d, %q", step.Verb, step.Sandbox, step.Other, step.Value, result.Code, result.Stdout+result.Stderr)
	h.Check(f.t, err)
}
