// Package belay records a coding agent's work as a timeline of files,
// conversation, queued prompts and tool calls, so that its user can see what
// changed, rewind, fork, or resume after a crash.
//
// The API has four main types. A [Store] holds everything. A [Workspace] is a
// directory whose files it records. A [Session] is one conversation there, and its
// history is a tree of [Point] values. A harness writes to a session through a
// [Recorder]: it begins a turn, records each reply, and brackets each tool call.
// Messages are opaque bytes to belay.
//
// A complete harness needs only [Open], [Store.Workspace], [Workspace.OpenSession],
// [Session.Record] and six of the recorder's methods: [Recorder.Load], [Recorder.NextPrompt],
// [Recorder.BeginTurn], [Recorder.RecordReply], BeginTool and EndTool. One that only observes
// an agent, as a hook does, uses [Recorder.AddCall] in place of RecordReply and BeginTool.
//
// Errors match a kind such as [ErrRefused], and [DiagnoseError] gives their cause.
//
// The package reads no user settings and starts no background process.
// Its types are safe for concurrent use, and any number of processes may share a store.
package belay
