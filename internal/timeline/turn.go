package timeline

// IsTurnOpen reports whether the turn of head, which is the session's head, still needs a reply or results for its calls.
func (s Session) IsTurnOpen(head Point) bool {
	if s.EndedAt == s.Tail && s.Tail != 0 && head.Phase != Replied {
		return false
	}
	if head.Phase == TurnStart {
		return s.Tail != head.Message
	}
	return head.ID != 0 && !head.Final
}

// IsAborting reports whether the turn of head is open and the user has aborted it.
func (s Session) IsAborting(head Point) bool {
	return s.Aborting == head.Turn && s.IsTurnOpen(head)
}
