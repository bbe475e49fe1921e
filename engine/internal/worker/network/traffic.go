package network

import "github.com/prometheus/procfs"

// headerBytes is the size of a TCP segment without data, such as an acknowledgement or a keep-alive.
const headerBytes = 66

// Traffic counts what has passed between a guest and its gateway.
type Traffic struct{ counters procfs.NetDevLine }

// TrafficOf reads the counters of the VMM with that pid. They are zero once it has ended.
func TrafficOf(pid int) Traffic {
	vmm, err := procfs.NewProc(pid)
	if err != nil {
		return Traffic{}
	}
	devices, _ := vmm.NetDev()
	return Traffic{devices[guestLink.Tap]}
}

// PayloadSince estimates the bytes of data that the guest has sent and received since an earlier reading.
func (t Traffic) PayloadSince(earlier Traffic) (sent, received int64) {
	now, then := t.counters, earlier.counters
	payload := func(bytes, packets uint64) int64 { return max(int64(bytes)-headerBytes*int64(packets), 0) }
	// The tap receives what the guest sends.
	return payload(now.RxBytes-then.RxBytes, now.RxPackets-then.RxPackets),
		payload(now.TxBytes-then.TxBytes, now.TxPackets-then.TxPackets)
}
