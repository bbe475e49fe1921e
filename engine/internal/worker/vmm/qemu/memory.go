package qemu

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"strings"
)

const (
	pageSize = 4096
	// The bits of an entry of /proc/PID/pagemap.
	pagePresent  = 1 << 63
	pageSwapped  = 1 << 62
	pageFromFile = 1 << 61
	entrySize    = 8
	pagesPerRead = 1024
)

// mapping is a range of a process's addresses that shows a file from some offset on.
type mapping struct{ start, end, offset int64 }

// copyChangedPages writes over target, a copy of the file that the process maps privately, each page that it changed.
func copyChangedPages(ctx context.Context, pid int, mappedFile, target string) error {
	mappings, err := findMappings(pid, mappedFile)
	if err != nil {
		return err
	}
	pagemap, err := os.Open(fmt.Sprintf("/proc/%d/pagemap", pid))
	if err != nil {
		return err
	}
	defer pagemap.Close()
	memory, err := os.Open(fmt.Sprintf("/proc/%d/mem", pid))
	if err != nil {
		return err
	}
	defer memory.Close()
	output, err := os.OpenFile(target, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	defer output.Close()
	entries, pages := make([]byte, pagesPerRead*entrySize), make([]byte, pagesPerRead*pageSize)
	for _, m := range mappings {
		for address := m.start; address < m.end; address += pagesPerRead * pageSize {
			batch := entries[:min(pagesPerRead, (m.end-address)/pageSize)*entrySize]
			if _, err := pagemap.ReadAt(batch, address/pageSize*entrySize); err != nil || ctx.Err() != nil {
				return errors.Join(err, ctx.Err())
			}
			for _, changed := range changedRuns(batch) {
				from, data := address+int64(changed.first)*pageSize, pages[:changed.count*pageSize]
				if _, err := memory.ReadAt(data, from); err != nil {
					return err
				}
				if _, err := output.WriteAt(data, from-m.start+m.offset); err != nil {
					return err
				}
			}
		}
	}
	return output.Close()
}

type run struct{ first, count int }

// changedRuns finds the pages that are no longer the file's own: a write made them anonymous.
func changedRuns(entries []byte) []run {
	var runs []run
	for page := range len(entries) / entrySize {
		entry := binary.LittleEndian.Uint64(entries[page*entrySize:])
		if entry&(pagePresent|pageSwapped) == 0 || entry&pageFromFile != 0 {
			continue
		}
		if last := len(runs) - 1; last >= 0 && runs[last].first+runs[last].count == page {
			runs[last].count++
		} else {
			runs = append(runs, run{first: page, count: 1})
		}
	}
	return runs
}

func findMappings(pid int, file string) ([]mapping, error) {
	maps, err := os.ReadFile(fmt.Sprintf("/proc/%d/maps", pid))
	if err != nil {
		return nil, err
	}
	var found []mapping
	for line := range strings.Lines(string(maps)) {
		if strings.HasSuffix(line, " "+file+"\n") {
			var m mapping
			var permissions string
			if _, err := fmt.Sscanf(line, "%x-%x %s %x", &m.start, &m.end, &permissions, &m.offset); err != nil {
				return nil, err
			}
			found = append(found, m)
		}
	}
	if len(found) == 0 {
		return nil, fmt.Errorf("process %d does not map %s", pid, file)
	}
	return found, nil
}
