package flagvalue

import (
	"encoding/csv"
	"fmt"
	"slices"
	"strings"
)

// Fields reads Docker's KEY=VALUE,KEY=VALUE, in which a field that has a comma is quoted as in CSV.
func Fields(text string, keys ...string) (map[string]string, error) {
	pairs, err := csv.NewReader(strings.NewReader(text)).Read()
	if err != nil {
		return nil, fmt.Errorf("write KEY=VALUE,KEY=VALUE: %w", err)
	}
	fields := map[string]string{}
	for _, pair := range pairs {
		key, value, isPair := strings.Cut(pair, "=")
		if key = strings.ToLower(strings.TrimSpace(key)); !isPair || !slices.Contains(keys, key) {
			return nil, fmt.Errorf("%.40q is not KEY=VALUE with one of the keys %s", key, strings.Join(keys, ", "))
		}
		fields[key] = value
	}
	return fields, nil
}
