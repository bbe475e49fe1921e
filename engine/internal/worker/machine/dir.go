package machine

// Dir is the machine's folder, which its VMM cannot see. Destroy removes it.
func (m *Machine) Dir() string { return m.path("") }
