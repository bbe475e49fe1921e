package api

import (
	"github.com/danielgtaylor/huma/v2"

	"example.com/space/engine/internal/querystring"
)

// checkQuery is middleware that holds a request's query to the parameters that its route declares.
func (s *Server) checkQuery(ctx huma.Context, next func(huma.Context)) {
	c := ctx.Context().Value(callKey{}).(*call)
	if c.r.URL.RawQuery == "" || isPublic(c.r) {
		next(ctx)
		return
	}
	var known []querystring.Param
	for _, param := range ctx.Operation().Parameters {
		if param.In == "query" {
			known = append(known, querystring.Param{
				Name: param.Name, Repeats: param.Schema.Type == huma.TypeArray, MayBeEmpty: param.Name == "cursor",
			})
		}
	}
	if err := querystring.Check(c.r.URL.RawQuery, known); err != nil {
		s.refuse(c, err).write(c.w)
		return
	}
	next(ctx)
}
