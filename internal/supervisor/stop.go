package supervisor

import (
	"time"

	"golang.org/x/sys/unix"

	"entry/internal/supervisor/workload"
)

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
	case svc.state == completed && svc.lastRun != nil:
		svc.state = stopping
		s.live++
		s.clear(svc, svc.lastRun, 0)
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
	svc.state, svc.deadline = as, time.Now().Add(svc.StopGrace)
	svc.health.stop()
	run.Signal(svc.StopSignal, false)
	run.Signal(unix.SIGCONT, true)
	svc.timer = s.Loop.After(svc.StopGrace, func() {
		s.Log.Warnf("service_killed", "the service %s did not stop within %s; killing it", svc.Name.Text, svc.StopGrace)
		svc.wasKilled = true
		run.Signal(unix.SIGKILL, true)
		run.Signal(unix.SIGKILL, false)
	})
}

// clear ends what a run left behind, in what is left of the grace period. The service is then
// restarted after a delay, or retired. run is nil if the service could not be started.
func (s *supervisor) clear(svc *service, run *workload.Run, delay time.Duration) {
	grace := svc.StopGrace
	if !svc.deadline.IsZero() {
		grace = time.Until(svc.deadline)
	}
	reported := svc.wasKilled
	svc.deadline, svc.wasKilled = time.Time{}, false
	cleared := func(killed bool) {
		if killed && !reported {
			s.Log.Warnf("service_killed",
				"processes of the service %s did not stop within %s; killed them", svc.Name.Text, svc.StopGrace)
		}
		if killed && svc.state == stopping {
			s.failedToStop(128 + int(unix.SIGKILL))
		}
		svc.clearing = false
		if svc.state == restarting && !s.ending {
			svc.restarts++
			s.startAfter(svc, delay)
		} else {
			s.retire(svc, stopped)
		}
	}
	if run == nil {
		cleared(false)
		return
	}
	svc.clearing = true
	run.Clear(grace, cleared)
}

// failedToStop gives the container the code of a service that did not stop cleanly, unless a command decides that.
func (s *supervisor) failedToStop(code int) {
	if s.command == nil {
		s.end(code)
	}
}
