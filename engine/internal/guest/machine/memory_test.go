package machine

import "testing"

func TestNoSizeOfGuestReportsMoreBlocksThanAProcessMayMap(t *testing.T) {
	const pagesPerMiB, mostMappings = 256, 65530
	for mib := uint64(64); mib <= 128<<10; mib += 61 {
		order := reportingOrder(mib * pagesPerMiB)
		if blocks := mib * pagesPerMiB >> order; blocks > mostMappings*2/3 || order > 0 && blocks < mostMappings/5 {
			t.Fatalf("a guest of %d MiB has %d blocks of order %d", mib, blocks, order)
		}
	}
}
