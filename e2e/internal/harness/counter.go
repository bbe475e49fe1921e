package harness

import "fmt"

// countScript starts the counter, unless it is already running. Each caller has its own pipe for the answer, so that
// calls can overlap, and the sandbox can be forked in the middle of one.
const countScript = `cd /dev/shm
if [ ! -p counter ] && mkfifo counter; then
	(n=0; while read step reply; do n=$((n+step)); echo $n 1<>$reply; done) <>counter >/dev/null 2>&1 &
fi
mkfifo -m 600 reply.$$; exec 3<>reply.$$
echo %d reply.$$ >counter; read n <&3; echo $n; cd`

// CountScript adds to a number that only a shell's memory holds, and prints the sum. After a boot the number is 0.
func CountScript(step int) string { return fmt.Sprintf(countScript, step) }

// Count runs CountScript, and checks the sum.
func (s Sandbox) Count(step, want int) {
	s.t.Helper()
	Equal(s.t, "the counter of "+s.ID, Decode[int](s.t, s.Sh(CountScript(step))), want)
}
