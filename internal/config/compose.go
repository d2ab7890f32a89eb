package config

import "strings"

// unexpanded is a key that names a variable, and so can be read only once it is known which are secrets.
type unexpanded struct {
	value Located
	read  func(*Service, *node) error
}

// withVariables lets a key that is no text, such as a duration, name variables.
func withVariables(read func(*Service, *node) error) func(*Service, *node) error {
	return func(s *Service, n *node) error {
		if n.kind != scalar || !strings.Contains(n.text, "$") {
			return read(s, n)
		}
		s.unexpanded = append(s.unexpanded, unexpanded{Located{n.text, n.at}, read})
		return nil
	}
}

// Expand returns the service with the keys filled in that are no text and name variables.
func (s Service) Expand(interpolate func(Located) string) (Service, error) {
	for _, key := range s.unexpanded {
		n := &node{kind: scalar, text: interpolate(key.value), at: key.value.At}
		if err := key.read(&s, n); err != nil {
			return s, err
		}
		if s.awaited && s.Restart.OnSuccess {
			return s, n.at.Errorf("%s always restarts, but another service awaits its completion", s.Name.Text)
		}
	}
	return s, nil
}

// refuseComposeKeys names our key for those of a service in Compose that mean something else here.
func refuseComposeKeys(service *node) error {
	for _, f := range service.fields {
		switch f.key.Text {
		case "env_file":
			return f.key.At.Errorf("a service has no env_file; name the file under `secrets_file:` at the top " +
				"and `grant:` its secrets, or write settings under `environment:`")
		case "secrets":
			return f.key.At.Errorf("a service has no secrets key; write `grant: [\"NAME:file\"]`, " +
				"with `secrets_dir: [/run/secrets]` at the top")
		case "entrypoint":
			return f.key.At.Errorf("a service has no entrypoint; put its words at the start of `command:`")
		}
	}
	return nil
}
