package guest

import (
	"bytes"
	"encoding/json"

	"example.com/space/engine/internal/guestapi"
)

func (s *Server) reportUsage(c *call) error {
	samples, err := s.usage.Samples()
	if err != nil {
		return err
	}
	text, err := json.Marshal(samples)
	if err != nil {
		return err
	}
	return guestapi.SendStream(c.send, bytes.NewReader(text))
}
