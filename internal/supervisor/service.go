package supervisor

import (
	"time"

	"entry/internal/cli"
	"entry/internal/config"
	"entry/internal/reaper"
	"entry/internal/reaper/loop"
	"entry/internal/supervisor/workload"
)

// state is where a service is in its life.
//
//	from        event                                to
//	waiting     its dependencies are ready           running
//	running     it exits and is to be restarted      restarting
//	running     it exits 0 and is awaited so         completed
//	running     it exits otherwise                   stopped, and the container ends
//	running     on_rotate: restart                   replacing
//	replacing   it exits                             restarting, with no backoff
//	restarting  its leftovers are gone, backoff over running
//	running     the container ends, dependents gone  stopping
//	stopping    it and its leftovers are gone        stopped
//	waiting, restarting: the container ends          stopped
type state string

const (
	waiting    state = "waiting"
	running    state = "running"
	replacing  state = "replacing"
	restarting state = "restarting"
	completed  state = "completed"
	stopping   state = "stopping"
	stopped    state = "stopped"
)

// The backoff doubles from first to last, and starts over after a run that lasted.
const (
	firstBackoff = 100 * time.Millisecond
	lastBackoff  = 30 * time.Second
	lasting      = 10 * time.Second
)

type service struct {
	*config.Service
	work       *workload.Workload
	needs      []*service // parallel to DependsOn
	dependents []*service
	awaited    bool // as completed

	state    state
	run      *workload.Run // while its process lives
	clearing bool          // its leftovers are being ended
	timer    *loop.Timer   // the next start, or the KILL
	since    time.Time     // the last start; zero before the first
	ready    bool          // for the command
	busy     bool          // its start awaits a free pid
	free     bool          // nothing that depends on it is left, and it has been told to stop
	restarts int
	failures int // restarts that count towards on-failure:N
	backoff  time.Duration
	exitCode *int // of the last run that ended
	health   health
}

func (s *supervisor) addServices(workloads []*workload.Workload) {
	byName := map[string]*service{}
	s.byWorkload = map[*workload.Workload]*service{}
	for i := range s.Settings.Services {
		svc := &service{Service: &s.Settings.Services[i], work: workloads[i], state: waiting}
		s.services = append(s.services, svc)
		byName[svc.Name.Text], s.byWorkload[svc.work] = svc, svc
	}
	for _, svc := range s.services {
		for _, d := range svc.DependsOn {
			need := byName[d.Name.Text]
			svc.needs, need.dependents = append(svc.needs, need), append(need.dependents, svc)
			need.awaited = need.awaited || d.Condition == config.Completed
		}
	}
	s.live, s.unready = len(s.services), len(s.services)
}

func (svc *service) meets(condition config.Condition) bool {
	switch condition {
	case config.Healthy:
		return svc.health.state == healthy
	case config.Completed:
		return svc.state == completed
	}
	return !svc.since.IsZero()
}

// isBlocked reports whether the service still awaits its dependencies.
func (svc *service) isBlocked() bool { return svc.state == waiting && svc.timer == nil }

func (s *supervisor) startIfReady(svc *service) {
	if !svc.isBlocked() {
		return
	}
	for i, need := range svc.needs {
		if !need.meets(svc.DependsOn[i].Condition) {
			return
		}
	}
	s.startAfter(svc, 0)
}

// startAfter goes through the loop even with no delay, so that a signal can come between two starts.
func (s *supervisor) startAfter(svc *service, delay time.Duration) {
	svc.timer = s.Loop.After(delay, func() {
		if !s.ending {
			s.start(svc)
		}
	})
}

// advance starts whatever was waiting for a service to come this far.
func (s *supervisor) advance(svc *service) {
	for _, dependent := range svc.dependents {
		s.startIfReady(dependent)
	}
	if !svc.ready && (svc.state == completed || !svc.awaited) {
		svc.ready = true
		s.unready--
		s.startCommand()
	}
}

func (s *supervisor) start(svc *service) {
	run, err := svc.work.Start(func(status reaper.Status) { s.exited(svc, status) })
	switch {
	case workload.IsBusy(err):
		if !svc.busy {
			s.Log.Warnf("the container is at its limit of processes; the service %s will start when there is room", svc.Name.Text)
		}
		svc.busy = true
		s.startAfter(svc, busyRetry)
	case err != nil:
		s.Log.Warnf("the service %s: %v", svc.Name.Text, err)
		svc.state = running
		s.exited(svc, reaper.Exited(cli.Code(err)))
	default:
		svc.state, svc.run, svc.since, svc.busy = running, run, time.Now(), false
		s.verbose("started the service %s as pid %d", svc.Name.Text, run.Pid)
		s.watchHealth(svc)
		s.advance(svc)
	}
}

// exited decides what follows the end of a service's process.
func (s *supervisor) exited(svc *service, status reaper.Status) {
	run, name, code := svc.run, svc.Name.Text, status.Code()
	svc.run, svc.exitCode = nil, &code
	svc.timer.Stop()
	svc.health.stop()
	restart := svc.Restart.OnSuccess || code != 0 && svc.Restart.OnFailure && (svc.Restart.Limit == 0 || svc.failures < svc.Restart.Limit)
	delay := time.Duration(0)
	switch {
	case svc.state == stopping || s.ending:
		if code != 0 && code != 128+int(svc.StopSignal) {
			s.Log.Warnf("the service %s %s", name, status)
			if s.command == nil {
				s.end(code)
			}
		}
		svc.state = stopping
	case svc.state == replacing:
		svc.state = restarting
	case restart:
		if run != nil && time.Since(svc.since) >= lasting {
			svc.backoff = 0
		}
		svc.backoff = min(max(2*svc.backoff, firstBackoff), lastBackoff)
		svc.state, delay = restarting, svc.backoff
		svc.failures++
		s.Log.Warnf("the service %s %s; starting it again in %s", name, status, delay)
	case code == 0 && svc.awaited:
		s.verbose("the service %s completed", name)
		s.retire(svc, completed) // what it left running is its result
		s.advance(svc)
		s.giveUpOnHealth(svc)
		return
	default:
		s.Log.Warnf("the service %s %s; ending the container", name, status)
		svc.state = stopping
		defer s.end(code)
	}

	next := func() {
		svc.clearing = false
		if svc.state == restarting && !s.ending {
			svc.restarts++
			s.startAfter(svc, delay)
		} else {
			s.retire(svc, stopped)
		}
	}
	svc.clearing = run != nil
	if svc.clearing {
		run.Clear(min(s.Settings.Grace, svc.StopGrace), next)
	} else {
		next()
	}
}
