package execution

// WithCommandHook returns a copy of s that passes each ModeExecute command to hook, after any hook that s has.
func (s *Snapshot) WithCommandHook(hook func(*Command)) *Snapshot {
	hooked := s.WithOverlay(nil)
	hooked.commandHook = func(command *Command) {
		s.applyCommandHook(command)
		hook(command)
	}
	return hooked
}

func (s *Snapshot) applyCommandHook(command *Command) {
	if s.commandHook != nil && command.Mode == ModeExecute {
		s.commandHook(command)
	}
}
