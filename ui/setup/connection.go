package setup

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"pvefleet/model"
	"pvefleet/model/hostconfig"
	"pvefleet/model/textutil"
	"pvefleet/ui/nav"
)

// connectionFields say how a host is reached: its address, and a row for each header of a proxy.
type connectionFields struct {
	env     *nav.Env
	address *field
	headers []*field // the last is empty
}

func newConnectionFields(env *nav.Env, host model.Host) *connectionFields {
	p := &connectionFields{env: env}
	p.address = textField(env.Theme, "Address", host.Endpoint, "pve.example or 192.0.2.10",
		"A name or an IP address means port 8006. "+
			"A URL, such as the one in your browser or a reverse proxy's with its path, is taken as it is.")
	for _, name := range slices.Sorted(maps.Keys(host.Headers)) {
		p.addHeader(name + ": " + host.Headers[name])
	}
	p.addHeader("")
	return p
}

func (p *connectionFields) addHeader(text string) {
	header := textField(p.env.Theme, "Proxy header", text, "optional",
		"Only for a reverse proxy that wants one. Write it as Name: value. Another row appears for the next.")
	header.edited = func() {
		if header == p.headers[len(p.headers)-1] {
			p.addHeader("")
		}
	}
	p.headers = append(p.headers, header)
}

// fields returns the rows. It hides the headers that are not being edited, since most are secrets.
func (p *connectionFields) fields(focus *field) []*field {
	for _, header := range p.headers {
		header.input.Secret = header != focus
	}
	return append([]*field{p.address}, p.headers...)
}

// read returns the endpoint and the headers, or marks the field at fault.
func (p *connectionFields) read(s *fieldList) (endpoint string, headers map[string]string, ok bool) {
	endpoint, err := hostconfig.ParseEndpoint(p.address.input.Value())
	isSaved := slices.ContainsFunc(p.env.Config.Hosts, func(host model.Host) bool { return host.Endpoint == endpoint })
	if err == nil && p.env.Demo && !isSaved {
		err = errors.New("the demo reaches only its own simulated hosts; quit it and run pvefleet to add a real one")
	}
	if err != nil {
		s.fail(p.address, err)
		return "", nil, false
	}
	headers = map[string]string{}
	for _, header := range p.headers {
		text := strings.TrimSpace(header.input.Value())
		if text == "" {
			continue
		}
		name, value, found := strings.Cut(text, ":")
		name = strings.TrimSpace(name)
		if !found || name == "" {
			s.fail(header, errors.New("write a header as Name: value, or leave the row empty"))
			return "", nil, false
		}
		headers[name] = strings.TrimSpace(value)
	}
	return endpoint, headers, true
}

func shortAddress(endpoint string) string {
	return textutil.Printable(strings.TrimPrefix(endpoint, "https://"))
}
