package guestapi

import (
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/internal/tree"
)

// clientCall makes one of the client's calls, and reads its reply to the end.
type clientCall struct {
	// honest is a whole reply that makes it succeed.
	honest []byte
	run    func(context.Context, *Client) error
}

type closeSignal struct {
	io.ReadWriter
	close func()
}

func (c closeSignal) Close() error { c.close(); return nil }

func only[T any](_ T, err error) error { return err }

func drained(stream io.ReadCloser, err error) error {
	if err != nil {
		return err
	}
	defer stream.Close()
	return only(io.Copy(io.Discard, stream))
}

func fed(input *Input, err error) error {
	if err != nil {
		return err
	}
	defer input.Close()
	if err := input.Write(1, []byte("x")); err != nil {
		return err
	}
	return input.CloseStdin()
}

func watched(events *Events, err error) error {
	if err != nil {
		return err
	}
	defer events.Close()
	return only(events.Next())
}

func connected(port *PortStream, err error) error {
	if err != nil {
		return err
	}
	defer port.Close()
	if _, err := io.Copy(io.Discard, port); err != nil {
		return err
	}
	return port.Wait()
}

func readFrom(_ engine.FileInfo, content io.ReadCloser, err error) error {
	return drained(content, err)
}

func started(output *Output, err error) error {
	if err != nil {
		return err
	}
	defer output.Close()
	for {
		if _, exit, err := output.Next(); err != nil || exit != nil {
			return err
		}
	}
}

var (
	doneFrame     = Encode(FrameDone, nil)
	infoFrame     = EncodeJSON(FrameFileInfo, engine.FileInfo{Name: "a"})
	eventFrame    = EncodeJSON(FrameFileEvent, engine.FileEvent{Type: engine.FileCreated})
	attachedFrame = EncodeJSON(FrameAttached, Attached{PID: 7, Next: 1})
)

// clientCalls has each method of Client that calls the agent.
func clientCalls() map[string]clientCall {
	type cx = context.Context
	var file FileTarget
	done, info, result := doneFrame, infoFrame, Encode(FrameDone, []byte("{}"))
	data := slices.Concat(Encode(FrameData, []byte("data")), done)
	output := slices.Concat(attachedFrame, EncodeNumbered(FrameStdout, 1, []byte("x")), EncodeJSON(FrameExit, engine.Exit{Status: engine.ExitExited}))
	extent := slices.Concat(Encode(FrameData, []byte{14: 4, 15: 0}), done)
	x := func() io.Reader { return strings.NewReader("x") }
	return map[string]clientCall{
		"Ping":            {done, func(ctx cx, c *Client) error { return c.Ping(ctx) }},
		"Freeze":          {done, func(ctx cx, c *Client) error { return c.Freeze(ctx) }},
		"Hold":            {done, func(ctx cx, c *Client) error { return c.Hold(ctx, DisksClean) }},
		"Thaw":            {done, func(ctx cx, c *Client) error { return c.Thaw(ctx, time.Time{}) }},
		"SetClock":        {done, func(ctx cx, c *Client) error { return c.SetClock(ctx, time.Time{}) }},
		"MountVolumes":    {done, func(ctx cx, c *Client) error { return c.MountVolumes(ctx, nil) }},
		"Activate":        {done, func(ctx cx, c *Client) error { return c.Activate(ctx, Identity{}) }},
		"ReleaseDisk":     {done, func(ctx cx, c *Client) error { return c.ReleaseDisk(ctx) }},
		"StartSystemd":    {done, func(ctx cx, c *Client) error { return c.StartSystemd(ctx) }},
		"Reclaim":         {done, func(ctx cx, c *Client) error { return c.Reclaim(ctx) }},
		"ShutdownVolumes": {done, func(ctx cx, c *Client) error { return c.ShutdownVolumes(ctx) }},
		"Shutdown":        {done, func(ctx cx, c *Client) error { return c.Shutdown(ctx) }},
		"Signal":          {done, func(ctx cx, c *Client) error { return c.Signal(ctx, "p", engine.SignalKill) }},
		"Resize":          {done, func(ctx cx, c *Client) error { return c.Resize(ctx, "p", engine.TerminalSize{}) }},
		"Remove":          {done, func(ctx cx, c *Client) error { return c.Remove(ctx, file, true) }},
		"Move":            {done, func(ctx cx, c *Client) error { return c.Move(ctx, file, "b") }},
		"Sync":            {done, func(ctx cx, c *Client) error { return c.Sync(ctx, file) }},
		"Prune":           {done, func(ctx cx, c *Client) error { return c.Prune(ctx, file, nil) }},
		"WriteArchive":    {done, func(ctx cx, c *Client) error { return c.WriteArchive(ctx, file, x()) }},
		"AddWatcher":      {done, func(ctx cx, c *Client) error { return c.AddWatcher(ctx, "w", file, WatchOptions{}) }},
		"RemoveWatcher":   {done, func(ctx cx, c *Client) error { return c.RemoveWatcher(ctx, "w") }},
		"OpenStage":       {done, func(ctx cx, c *Client) error { return c.OpenStage(ctx) }},
		"ApplyLayer":      {done, func(ctx cx, c *Client) error { return c.ApplyLayer(ctx, x()) }},
		"PlaceFiles":      {done, func(ctx cx, c *Client) error { return c.PlaceFiles(ctx, tree.Copy{}, x()) }},
		"CopyFromDrive":   {done, func(ctx cx, c *Client) error { return c.CopyFromDrive(ctx, 1, tree.Copy{}) }},
		"MakeWorkdir":     {done, func(ctx cx, c *Client) error { return c.MakeWorkdir(ctx, "/a", "") }},
		"BeginStep":       {done, func(ctx cx, c *Client) error { return c.BeginStep(ctx, "/a", "", false) }},
		"Mount":           {done, func(ctx cx, c *Client) error { return c.Mount(ctx, Mount{}, x()) }},

		"CopyIn":     {result, func(ctx cx, c *Client) error { return only(c.CopyIn(ctx, file, x())) }},
		"Update":     {result, func(ctx cx, c *Client) error { return only(c.Update(ctx, file, x())) }},
		"CopyOut":    {data, func(ctx cx, c *Client) error { return drained(c.CopyOut(ctx, file)) }},
		"CreateFile": {info, func(ctx cx, c *Client) error { return only(c.CreateFile(ctx, file, 0, x())) }},

		"Stat":      {info, func(ctx cx, c *Client) error { return only(c.Stat(ctx, file, true)) }},
		"MakeDir":   {info, func(ctx cx, c *Client) error { return only(c.MakeDir(ctx, file)) }},
		"Inspect":   {info, func(ctx cx, c *Client) error { return only(c.Inspect(ctx, file, true)) }},
		"Change":    {info, func(ctx cx, c *Client) error { return only(c.Change(ctx, file, FileChange{})) }},
		"WriteFile": {info, func(ctx cx, c *Client) error { return only(c.WriteFile(ctx, file, 0, x())) }},
		"PutFile":   {info, func(ctx cx, c *Client) error { return only(c.PutFile(ctx, file, 0, nil, x())) }},
		"List":      {slices.Concat(info, done), func(ctx cx, c *Client) error { return only(c.List(ctx, file, "", 0)) }},
		"Walk": {slices.Concat(info, done), func(ctx cx, c *Client) error {
			return c.Walk(ctx, file, 1, func(FileDetails) error { return nil })
		}},

		"ReadFile":    {data, func(ctx cx, c *Client) error { return drained(c.ReadFile(ctx, file)) }},
		"ReadArchive": {data, func(ctx cx, c *Client) error { return drained(c.ReadArchive(ctx, file)) }},
		"Scan":        {data, func(ctx cx, c *Client) error { return drained(c.Scan(ctx, file, nil)) }},
		"Gather":      {data, func(ctx cx, c *Client) error { return drained(c.Gather(ctx, file, nil)) }},
		"ExportStage": {data, func(ctx cx, c *Client) error { return drained(c.ExportStage(ctx)) }},
		"ReadFrom":    {slices.Concat(info, data), func(ctx cx, c *Client) error { return readFrom(c.ReadFrom(ctx, file, 1)) }},
		"Connect":     {slices.Concat(done, data, done), func(ctx cx, c *Client) error { return connected(c.Connect(ctx, 80)) }},
		"Usage":       {slices.Concat(Encode(FrameData, []byte("[{}]")), done), func(ctx cx, c *Client) error { return only(c.Usage(ctx)) }},
		"ListeningPorts": {slices.Concat(Encode(FrameData, []byte("0: 00000000:1F40 00000000:0000 0A\n")), done), func(ctx cx, c *Client) error {
			return only(c.ListeningPorts(ctx, TCP4Table))
		}},
		"ForwardAgent": {done, func(ctx cx, c *Client) error {
			hungUp := make(chan struct{}) // it serves in the background, until the reply ends
			err := NewClient(func(ctx cx) (io.ReadWriteCloser, error) {
				conn, err := c.dial(ctx)
				return closeSignal{conn, sync.OnceFunc(func() { conn.Close(); close(hungUp) })}, err
			}).ForwardAgent(ctx, Mount{}, func(cx, []byte) ([]byte, error) { return nil, nil })
			<-hungUp
			return err
		}},
		"EndStep": {EncodeJSON(FrameShortages, Shortages{}), func(ctx cx, c *Client) error { return only(c.EndStep(ctx)) }},
		"FreezeDrive": {extent, func(ctx cx, c *Client) error {
			return c.FreezeDrive(ctx, 0, 1<<20, func(Extent) error { return nil })
		}},

		"Watch":       {slices.Concat(done, eventFrame), func(ctx cx, c *Client) error { return watched(c.Watch(ctx, file, WatchOptions{})) }},
		"PollWatcher": {slices.Concat(eventFrame, done), func(ctx cx, c *Client) error { return only(c.PollWatcher(ctx, "w")) }},

		"Start":           {output, func(ctx cx, c *Client) error { return started(c.Start(ctx, ProcessSpec{})) }},
		"Attach":          {output, func(ctx cx, c *Client) error { return started(c.Attach(ctx, "p", 0)) }},
		"Run":             {output, func(ctx cx, c *Client) error { return c.Run(ctx, engine.CreateCommand{}) }},
		"RunTo":           {output, func(ctx cx, c *Client) error { return only(c.RunTo(ctx, engine.CreateCommand{}, io.Discard)) }},
		"OpenInput":       {slices.Repeat(done, 3), func(ctx cx, c *Client) error { return fed(c.OpenInput(ctx, "p", "")) }},
		"OpenStrictInput": {slices.Repeat(done, 3), func(ctx cx, c *Client) error { return fed(c.OpenStrictInput(ctx, "p")) }},
	}
}

func isUnavailable(err error) bool {
	return engine.CodeOf(err) == engine.CodeServiceUnavailable && !errors.Is(err, io.EOF)
}
