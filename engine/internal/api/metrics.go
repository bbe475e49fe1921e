package api

func (s *Server) metricsRoutes() {
	operation := get("getMetrics", "/metrics", "")
	operation.Hidden = true
	stream(s, operation, func(c *call, _ *struct{}) error {
		if err := c.requireAdmin("read the metrics"); err != nil {
			return err
		}
		return s.Metrics.Serve(c.w, c.r)
	})
}
