package redact

// Release returns the part of the held tail that has not been written, if harmless
// says that it may be. Should a secret follow after all, the rest of it is still masked.
func (s *Stream) Release(harmless func(tail []byte) bool) []byte {
	tail := s.held[min(s.masked, len(s.held)):]
	if len(tail) == 0 || !harmless(tail) {
		return nil
	}
	s.masked, s.name = len(s.held), ""
	return tail
}
