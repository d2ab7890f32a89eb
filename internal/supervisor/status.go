package supervisor

import (
	"errors"
	"fmt"
	"strconv"
	"time"

	"entry/internal/supervisor/control"
)

// Status is one service, as `entry status` shows it.
type Status struct {
	Name     string `json:"name"`
	State    string `json:"state"`
	Health   string `json:"health,omitempty"`
	Pid      int    `json:"pid,omitempty"`
	Uptime   int    `json:"uptime_seconds"`
	Restarts int    `json:"restarts"`
	ExitCode *int   `json:"exit_code,omitempty"` // of the last run that ended
}

// Fault says why the service does not count as healthy. It is empty if it does.
func (s Status) Fault() string {
	switch {
	case s.State == string(completed), s.State == string(running) && (s.Health == "" || s.Health == string(healthy)):
		return ""
	case s.State == string(running):
		return s.Health
	}
	return s.State
}

func (s *supervisor) status() (reply control.Reply) {
	for _, svc := range s.services {
		pid, uptime := 0, 0
		if svc.run != nil {
			pid, uptime = svc.run.Pid, int(time.Since(svc.since).Seconds())
		}
		reply = append(reply, []string{
			svc.Name.Text, string(svc.state), string(svc.health.state), svc.exit,
			strconv.Itoa(pid), strconv.Itoa(uptime), strconv.Itoa(svc.restarts),
		})
	}
	return reply
}

// AskStatus returns the services of the running init.
func AskStatus() ([]Status, error) {
	client, err := control.FindInit()
	if err != nil {
		return nil, err
	}
	reply, err := client.Ask(control.Request{Verb: control.Status}, 0)
	services := make([]Status, len(reply))
	for i, row := range reply {
		if len(row) < 7 {
			return nil, errors.New("the init is another version of entry")
		}
		s := &services[i]
		s.Name, s.State, s.Health = row[0], row[1], row[2]
		if code, err := strconv.Atoi(row[3]); err == nil {
			s.ExitCode = &code
		}
		_, _ = fmt.Sscan(row[4]+" "+row[5]+" "+row[6], &s.Pid, &s.Uptime, &s.Restarts)
	}
	return services, err
}
