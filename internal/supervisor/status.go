package supervisor

import (
	"time"

	"entry/internal/supervisor/control"
)

// Fault says why a service does not count as healthy. It is empty if it does.
func Fault(s control.Service) string {
	switch {
	case state(s.State) == completed:
		return ""
	case state(s.State) != running:
		return s.State
	case healthState(s.Health) == healthy:
		return ""
	}
	return s.Health
}

func (s *supervisor) status() (services []control.Service) {
	for _, svc := range s.services {
		row := control.Service{
			Name: svc.Name.Text, State: string(svc.state), Health: string(svc.health.state),
			Restarts: svc.restarts, ExitCode: svc.exitCode,
		}
		if svc.run != nil {
			row.Pid, row.Uptime = svc.run.Pid, int(time.Since(svc.since).Seconds())
		}
		services = append(services, row)
	}
	return services
}
