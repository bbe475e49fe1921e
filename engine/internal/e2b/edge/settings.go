package edge

import (
	"encoding/json"

	"example.com/space/engine"
)

const settingsAnnotation = "e2b"

// Settings is what E2B knows of a sandbox and the engine does not. The zero value fits one that was made natively.
type Settings struct {
	AutoPause  bool `json:"auto_pause,omitempty"`
	AutoResume bool `json:"auto_resume,omitempty"`
	// AutoPauseReboots makes a sandbox boot when it is resumed after a timeout. KeptMemory is set by a pause that was asked for.
	AutoPauseReboots bool `json:"auto_pause_reboots,omitempty"`
	KeptMemory       bool `json:"kept_memory,omitempty"`
	// Timeout is the deadline that an automatic resume gives.
	Timeout engine.Duration `json:"timeout,omitempty"`
	// PublicTraffic opens the sandbox's ports to requests without a token.
	PublicTraffic   bool   `json:"public_traffic,omitempty"`
	MaskRequestHost string `json:"mask_request_host,omitempty"`
	Egress          Egress `json:"egress,omitzero"`
	// Hidden marks a sandbox that the listener runs for itself.
	Hidden bool `json:"hidden,omitempty"`
}

// Egress is the outbound network as its client wrote it, to be reported back. The sandbox's policy is what holds.
type Egress struct {
	Allow    []string `json:"allow,omitempty"`
	Deny     []string `json:"deny,omitempty"`
	Internet *bool    `json:"internet,omitempty"`
}

// SettingsOf reads a sandbox's settings. Any client may write annotations, so broken ones count as none.
func SettingsOf(sandbox engine.Sandbox) Settings {
	var settings Settings
	if json.Unmarshal([]byte(sandbox.Annotations[settingsAnnotation]), &settings) != nil {
		return Settings{}
	}
	return settings
}

// Annotations returns the settings as a sandbox keeps them.
func (s Settings) Annotations() engine.Annotations {
	text, _ := json.Marshal(s) // Nothing in it can fail.
	return engine.Annotations{settingsAnnotation: string(text)}
}
