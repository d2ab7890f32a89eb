package config

import (
	"errors"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// Service is one entry of the file's services, with Compose's names and meanings.
type Service struct {
	Name Located
	Process
	Command     []Located
	WorkingDir  Located
	Environment []Located // NAME=VALUE, or NAME to take entry's own
	Restart     Restart
	DependsOn   []Dependency
	Health      Health
	StopSignal  unix.Signal
	StopGrace   time.Duration

	awaited    bool         // another service awaits its completion
	unexpanded []unexpanded // see Expand
}

// Restart says when a service that ended starts again.
type Restart struct {
	OnSuccess, OnFailure bool
	Limit                int // of restarts; 0 is none
}

// Condition is what a service awaits of another.
type Condition string

// The conditions.
const (
	Started   Condition = "service_started"
	Healthy   Condition = "service_healthy"
	Completed Condition = "service_completed_successfully"
)

// Dependency is a service that another awaits.
type Dependency struct {
	Name      Located
	Condition Condition
	Optional  bool // the dependent starts even if the condition can no longer hold
	Restart   bool // the dependent is restarted after this one has been, on purpose
}

// Health is a service's health check. It has none if Test is empty.
type Health struct {
	Test                                          []Located
	Interval, Timeout, StartPeriod, StartInterval time.Duration
	Retries                                       int
	disabled                                      bool
}

// NewService returns a service with Compose's defaults.
func NewService(name Located) Service {
	return Service{
		Name: name, StopSignal: unix.SIGTERM, StopGrace: 10 * time.Second,
		Health: Health{Interval: 30 * time.Second, Timeout: 30 * time.Second, StartInterval: 5 * time.Second, Retries: 3},
	}
}

// eachService is each for a mapping whose keys are services' names: x-server is one, not an extension.
func eachService(n *node, visit func(field) error) error {
	if n.kind != mapping {
		return n.each(visit)
	}
	for _, f := range n.fields {
		if err := visit(f); err != nil {
			return err
		}
	}
	return nil
}

func readServices(s *Settings, n *node) error {
	err := eachService(n, func(f field) error {
		var (
			service = NewService(f.key)
			layer   Layer
			own     Settings
		)
		if f.key.Text == "" {
			return f.key.At.Errorf("a service has no name")
		}
		if err := refuseComposeKeys(f.value); err != nil {
			return err
		}
		if err := readKeys(f.value, &service, serviceKeys[:], &layer, true); err != nil {
			return err
		}
		if len(service.Command) == 0 {
			return f.key.At.Errorf("the service %s has no command", f.key.Text)
		}
		err := layer.Apply(&own)
		service.Process = own.Process
		s.Services = append(s.Services, service)
		return err
	})
	if err != nil {
		return err
	}
	return checkDependencies(s.Services)
}

var serviceKeys = [...]key[Service]{
	{"command", listSchema, "a list, or a string that is split into words with no shell",
		func(s *Service, n *node) error { return readCommand(n, &s.Command) }},
	{"working_dir", textSchema, "the folder to start in",
		func(s *Service, n *node) error { return read(n, &s.WorkingDir, located) }},
	{"environment", `"type": ["array", "object", "null"]`, "ordinary variables to add, as a list or a mapping",
		readEnvironment},
	{"restart", `"pattern": "^(no|always|unless-stopped|on-failure(:[0-9]+)?)$|[$]"`,
		"when to start it again (default no)",
		withVariables(func(s *Service, n *node) error { return read(n, &s.Restart, parseRestart) })},
	{"depends_on", `"type": ["array", "object", "null"], "additionalProperties": {"$ref": "#/$defs/dependency"}`,
		"the services to await", readDependencies},
	{"healthcheck", `"$ref": "#/$defs/healthcheck"`, "a command that tells whether it is healthy",
		func(s *Service, n *node) error {
			err := readKeys(n, s, healthKeys[:], nil, false)
			if s.Health.disabled {
				s.Health.Test = nil
			} else if err == nil && len(s.Health.Test) == 0 {
				return n.at.Errorf("the health check has no test")
			}
			return err
		}},
	{"stop_signal", textSchema, "the signal that stops it (default SIGTERM)",
		withVariables(func(s *Service, n *node) error { return read(n, &s.StopSignal, parseSignal) })},
	{"stop_grace_period", textSchema, "how long it may take to stop before KILL (default 10s)",
		withVariables(func(s *Service, n *node) error { return read(n, &s.StopGrace, parseDuration) })},
}

var healthKeys = [...]key[Service]{
	{"test", listSchema, "[CMD, program, ...], [CMD-SHELL, line], a shell line, or [NONE]", readTest},
	{"interval", textSchema, "the time between checks (default 30s)",
		withVariables(func(s *Service, n *node) error { return read(n, &s.Health.Interval, parsePeriod) })},
	{"timeout", textSchema, "how long one check may take (default 30s)",
		withVariables(func(s *Service, n *node) error { return read(n, &s.Health.Timeout, parsePeriod) })},
	{"retries", `"type": ["integer", "string"]`, "failures in a row that make it unhealthy (default 3)",
		withVariables(func(s *Service, n *node) error { return read(n, &s.Health.Retries, parseCount) })},
	{"start_period", textSchema, "how long after a start failures do not count (default 0s)",
		withVariables(func(s *Service, n *node) error { return read(n, &s.Health.StartPeriod, parseDuration) })},
	{"start_interval", textSchema, "the longest time between checks until the first success (default 5s)",
		withVariables(func(s *Service, n *node) error { return read(n, &s.Health.StartInterval, parsePeriod) })},
	{"disable", boolSchema, "turn the check off",
		func(s *Service, n *node) error { return read(n, &s.Health.disabled, parseBool) }},
}

var dependencyKeys = [...]key[Dependency]{
	{"condition", `"enum": ["` + string(Started+`", "`+Healthy+`", "`+Completed) + `"]`, "what to await",
		func(d *Dependency, n *node) error {
			return read(n, &d.Condition, func(v Located) (Condition, error) {
				word, err := choose("condition", v.Text, string(Started), string(Healthy), string(Completed))
				return Condition(word), err
			})
		}},
	{"required", boolSchema, "false starts the service even if the other is missing or fails (default true)",
		func(d *Dependency, n *node) error {
			var required bool
			err := read(n, &required, parseBool)
			d.Optional = !required
			return err
		}},
	{"restart", boolSchema, "restart the service after the other was restarted by a rotation or by request",
		func(d *Dependency, n *node) error { return read(n, &d.Restart, parseBool) }},
}

func parsePeriod(v Located) (time.Duration, error) {
	d, err := parseDuration(v)
	if err == nil && d == 0 {
		err = errors.New("the duration must be more than 0")
	}
	return d, err
}

func parseRestart(v Located) (r Restart, err error) {
	word, limit, limited := strings.Cut(v.Text, ":")
	word, err = choose("restart policy", word, "no", "on-failure", "always", "unless-stopped")
	if err != nil {
		return r, err
	}
	r = Restart{OnFailure: word != "no", OnSuccess: word != "no" && word != "on-failure"}
	if limited {
		r.Limit, err = parseCount(Located{Text: limit})
		if word != "on-failure" {
			err = errors.New("only on-failure takes a count")
		}
	}
	return r, err
}

func readEnvironment(s *Service, n *node) error {
	if n.kind != mapping {
		return readList(n, &s.Environment, located)
	}
	for _, f := range n.fields {
		entry := f.key
		if f.value.kind != null {
			v, err := f.value.scalar()
			if err != nil {
				return err
			}
			entry.Text += "=" + v.Text
		}
		s.Environment = append(s.Environment, entry)
	}
	return nil
}

func readDependencies(s *Service, n *node) error {
	if n.kind != mapping {
		return readList(n, &s.DependsOn, func(v Located) (Dependency, error) {
			return Dependency{Name: v, Condition: Started}, nil
		})
	}
	return eachService(n, func(f field) error {
		dependency := Dependency{Name: f.key, Condition: Started}
		err := readKeys(f.value, &dependency, dependencyKeys[:], nil, false)
		s.DependsOn = append(s.DependsOn, dependency)
		return err
	})
}

func readTest(s *Service, n *node) error {
	h := &s.Health
	var words []Located
	if n.kind == scalar {
		words = append(words, Located{"CMD-SHELL", n.at})
	}
	if err := readList(n, &words, located); err != nil {
		return err
	}
	switch {
	case len(words) == 1 && words[0].Text == "NONE":
		h.disabled = true
	case len(words) > 1 && words[0].Text == "CMD":
		h.Test = words[1:]
	case len(words) == 2 && words[0].Text == "CMD-SHELL":
		h.Test = []Located{{"/bin/sh", n.at}, {"-c", n.at}, words[1]}
	default:
		return n.at.Errorf("a test is [CMD, program, ...], [CMD-SHELL, line], a shell line, or [NONE]")
	}
	return nil
}
