package store

import (
	"cmp"
	"slices"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/internal/service/problem"
)

// keptNewest is how many of the latest checkpoints are never thinned, like the first.
const keptNewest = 3

// addCheckpoint numbers a snapshot that was just queued. The transaction must hold the sandbox's lock.
func (t *transaction) addCheckpoint(snapshot NewSnapshot) error {
	err := t.exec(`UPDATE snapshots SET checkpoint = $1, turn = (SELECT COALESCE(MAX(turn), -1) + 1 FROM snapshots WHERE sandbox_id = $2) WHERE id = $3`,
		asJSON(&snapshot.Checkpoint), snapshot.Sandbox, snapshot.ID)
	if err != nil {
		return err
	}
	// Only finished ones can be thinned.
	kept, err := scanOne[int](t.row(`SELECT COUNT(*) FROM snapshots WHERE sandbox_id = $1 AND turn IS NOT NULL AND hidden_at IS NULL`, snapshot.Sandbox))
	if err == nil && kept > 2*engine.MaxCheckpoints {
		return problem.TooManySnapshots(2 * engine.MaxCheckpoints)
	}
	return err
}

func (t *transaction) dropCheckpoints(sandbox engine.SandboxID) error {
	dropped, err := collect(t, scanOne[engine.SnapshotID],
		`UPDATE snapshots SET hidden_at = $1 WHERE sandbox_id = $2 AND turn IS NOT NULL AND hidden_at IS NULL RETURNING id`, t.now, sandbox)
	if len(dropped) > 0 {
		t.announce(TopicLeftovers)
	}
	return err
}

func (t *transaction) thinCheckpoints(sandbox engine.SandboxID) error {
	scan := func(row scanner) (c thinnable, err error) {
		var created micros
		err = row.Scan(&c.id, &c.turn, &c.bytes, &c.added, &created)
		c.created = created.time()
		return c, err
	}
	const ofSandbox = ` FROM snapshots WHERE sandbox_id = $1 AND turn IS NOT NULL AND hidden_at IS NULL AND state = 'ready' ORDER BY turn`
	all, err := collect(t, scan, `SELECT id, turn, bytes, added_bytes, created_at`+ofSandbox, sandbox)
	if err != nil || len(all) <= keptNewest+1 {
		return err
	}
	newest, err := scanJSON[engine.Checkpoint](t.row(`SELECT checkpoint`+ofSandbox+` DESC LIMIT 1`, sandbox))
	if err != nil {
		return err
	}
	kept := thin(slices.Clone(all), newest.RewoundTo, t.now.time())
	for i := 0; err == nil && i < len(all); i++ {
		if at := slices.IndexFunc(kept, func(c thinnable) bool { return c.id == all[i].id }); at < 0 {
			t.announce(TopicLeftovers)
			err = t.exec(`UPDATE snapshots SET hidden_at = $1 WHERE id = $2`, t.now, all[i].id)
		} else if kept[at].added != all[i].added {
			err = t.exec(`UPDATE snapshots SET added_bytes = $1 WHERE id = $2`, kept[at].added, all[i].id)
		}
	}
	return err
}

type thinnable struct {
	id   engine.SnapshotID
	turn engine.Turn
	// bytes is its size alone, and added what it adds to the one before it.
	bytes, added int64
	created      time.Time
}

// thin returns the checkpoints to keep, oldest first. It drops those that leave the smallest gap for their age, and over the
// budget also for their size. A burst of checkpoints, or of large ones, therefore thins itself and not the earlier ones.
func thin(all []thinnable, needed *engine.Turn, now time.Time) []thinnable {
	for {
		var candidates []int
		var total int64
		for i := 1; i < len(all)-keptNewest; i++ {
			if needed == nil || all[i].turn != *needed {
				candidates, total = append(candidates, i), total+all[i].added
			}
		}
		if len(all) <= engine.MaxCheckpoints && total <= engine.CheckpointBudget {
			return all
		}
		score := func(i int) float64 {
			age, gap := max(now.Sub(all[i].created), time.Minute), max(all[i+1].created.Sub(all[i-1].created), time.Millisecond)
			if total > engine.CheckpointBudget {
				return float64(all[i].added) * float64(age) / float64(gap)
			}
			return float64(age) / float64(gap)
		}
		victim := slices.MaxFunc(candidates, func(a, b int) int { return cmp.Compare(score(a), score(b)) })
		next := &all[victim+1] // which may share all that the dropped one added
		next.added = max(next.added, min(next.added+all[victim].added, next.bytes))
		all = slices.Delete(all, victim, victim+1)
	}
}
