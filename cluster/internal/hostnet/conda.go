package hostnet

import (
	"context"
	"encoding/json"
	"os/exec"
	"slices"

	"example.com/space/engine"
)

var condaPrograms = []string{"conda", "mamba", "micromamba"}

// condaLocation is a URL, which conda prints in parts and mamba whole.
type condaLocation string

func (l *condaLocation) UnmarshalJSON(data []byte) error {
	var parts struct{ Scheme, Location, Name string }
	if json.Unmarshal(data, &parts) != nil {
		return json.Unmarshal(data, (*string)(l))
	}
	*l = condaLocation(parts.Scheme + "://" + parts.Location + "/" + parts.Name)
	return nil
}

func (s *Discovery) askConda(ctx context.Context) ([]engine.Mirror, error) {
	i := slices.IndexFunc(condaPrograms, func(name string) bool { _, err := exec.LookPath(name); return err == nil })
	if i < 0 {
		return nil, exec.ErrNotFound
	}
	show := []string{"config", "list", "--all"}
	if condaPrograms[i] == "conda" {
		show = []string{"config", "--show"}
	}
	printed, err := s.run(ctx, condaPrograms[i], append(show, "channel_alias", "default_channels", "channels", "--json")...)
	if err != nil {
		return nil, err
	}
	var settings struct {
		Alias    condaLocation   `json:"channel_alias"`
		Defaults []condaLocation `json:"default_channels"`
		Channels []condaLocation `json:"channels"`
	}
	err = json.Unmarshal([]byte(printed), &settings)
	mirrors := mirrorsAt(engine.MirrorConda, string(settings.Alias))
	for _, channel := range slices.Concat(settings.Defaults, settings.Channels) {
		mirrors = append(mirrors, mirrorsAt(engine.MirrorFiles, string(channel))...)
	}
	return mirrors, err
}
