package dataplane

import (
	"github.com/danielgtaylor/huma/v2"

	"example.com/space/engine"
)

var (
	preserveOutParam = param{name: "preserve", kind: huma.TypeBoolean, doc: "Also keeps hard links, holes, " +
		"extended attributes, named pipes and exact times. A JSON report of what was left out then follows the end " +
		"of the tar, unless the sandbox's agent is too old to keep these."}
	preserveInParam = param{name: "preserve", kind: huma.TypeBoolean, doc: "Also keeps extended attributes and named pipes, " +
		"and gives the user's existing folders the archive's modes and times."}
)

type archiveWritten struct {
	OK     bool               `json:"ok"`
	Report *engine.CopyReport `json:"report,omitempty" doc:"With preserve: what was left out. It is missing if the sandbox's agent is too old."`
}

func (c fileCall) readArchive() error {
	switch preserve, err := preserveOutParam.boolean(c.r, false); {
	case err != nil:
		return err
	case preserve:
		return c.download(c.guest.CopyOut, tarType)
	default:
		return c.download(c.guest.ReadArchive, tarType)
	}
}

func (c fileCall) writeArchive() error {
	switch preserve, err := preserveInParam.boolean(c.r, false); {
	case err != nil:
		return err
	case preserve:
		report, err := c.guest.CopyIn(c.ctx, c.target, requestBody{c.r.Body})
		return c.reply(archiveWritten{OK: true, Report: report}, err)
	default:
		return c.reply(archiveWritten{OK: true}, c.guest.WriteArchive(c.ctx, c.target, requestBody{c.r.Body}))
	}
}
