package main

import (
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
)

const separator = " | "

// rule allows the skips whose message matches, in some steps.
type rule struct {
	steps   []string
	message *regexp.Regexp
}

type skipList struct {
	path  string
	rules []rule
}

func readList(path string) (skipList, error) {
	list := skipList{path: path}
	text, err := os.ReadFile(path)
	if err != nil {
		return list, err
	}
	for i, line := range strings.Split(string(text), "\n") {
		if line = strings.TrimSpace(line); line == "" || strings.HasPrefix(line, "#") {
			continue
		}
		fields := strings.SplitN(line, separator, 3)
		if len(fields) < 3 || strings.TrimSpace(fields[1]) == "" {
			return list, fmt.Errorf("%s:%d: want STEPS | MESSAGE | REASON", path, i+1)
		}
		message, err := regexp.Compile(strings.TrimSpace(fields[1]))
		if err != nil {
			return list, fmt.Errorf("%s:%d: %w", path, i+1, err)
		}
		list.rules = append(list.rules, rule{steps: strings.Fields(fields[0]), message: message})
	}
	return list, nil
}

func (l skipList) allows(step string, s skip) bool {
	return slices.ContainsFunc(l.rules, func(r rule) bool {
		inStep := slices.Contains(r.steps, step) || slices.Contains(r.steps, "*")
		return inStep && slices.ContainsFunc(s.messages, r.message.MatchString)
	})
}

// check returns an error that has, for each skip that is not allowed, the line that would allow it.
func (l skipList) check(step string, skips []skip) error {
	tests := map[string][]string{}
	for _, s := range skips {
		if len(s.messages) == 0 { // t.SkipNow logs nothing.
			s.messages = []string{""}
		}
		if last := s.messages[len(s.messages)-1]; !l.allows(step, s) {
			tests[last] = append(tests[last], s.test)
		}
	}
	if len(tests) == 0 {
		return nil
	}
	var lines strings.Builder
	for _, message := range slices.Sorted(maps.Keys(tests)) {
		pattern := "^" + regexp.QuoteMeta(message) + "$"
		reason := "REASON for " + strings.Join(tests[message], ", ")
		fmt.Fprint(&lines, "\n", step, separator, pattern, separator, reason)
	}
	return fmt.Errorf("tests were skipped. Give them what they need, or add these lines to %s:%s", l.path, &lines)
}
