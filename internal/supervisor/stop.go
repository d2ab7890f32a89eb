package supervisor

import "golang.org/x/sys/unix"

// retire ends a service's life, which may be what its dependencies' stop was waiting for.
func (s *supervisor) retire(svc *service, as state) {
	svc.timer.Stop()
	svc.state = as
	s.live--
	s.stopNeeds(svc)
}

func (s *supervisor) stopNeeds(svc *service) {
	for _, need := range svc.needs {
		s.stopIfFree(need)
	}
}

// stopServices stops each service once all that depend on it have stopped.
func (s *supervisor) stopServices() {
	if s.stopping {
		return
	}
	s.stopping = true
	for _, svc := range s.services {
		s.stopIfFree(svc)
	}
}

func (s *supervisor) stopIfFree(svc *service) {
	if !s.stopping || svc.free {
		return
	}
	for _, dependent := range svc.dependents {
		if !dependent.free || dependent.state != stopped && dependent.state != completed {
			return
		}
	}
	svc.free = true
	switch {
	case svc.state == completed || svc.state == stopped:
		s.stopNeeds(svc) // it passes on the wait for its own dependents
	case svc.state == running:
		s.signalStop(svc, stopping)
	case svc.run != nil || svc.clearing:
		svc.state = stopping
	default:
		s.retire(svc, stopped)
	}
}

// signalStop sends a running service its stop signal, and KILL after its grace period.
func (s *supervisor) signalStop(svc *service, as state) {
	run := svc.run
	svc.state = as
	svc.health.stop()
	run.Signal(svc.StopSignal, false)
	run.Signal(unix.SIGCONT, true)
	svc.timer = s.Loop.After(svc.StopGrace, func() {
		s.Log.Warnf("the service %s did not stop within %s; killing it", svc.Name.Text, svc.StopGrace)
		run.Signal(unix.SIGKILL, true)
		run.Signal(unix.SIGKILL, false)
	})
}
