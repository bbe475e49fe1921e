package local

import (
	"errors"
	"strings"
	"testing"

	"example.com/space/cluster/internal/home"
	"example.com/space/cluster/internal/mode"
	"example.com/space/engine"
)

func TestChooseVMM(t *testing.T) {
	const fc, qemu = engine.VMMFirecracker, engine.VMMQEMU
	noKVM := errors.New("neither vmx nor svm")
	tests := []struct {
		name   string
		asked  engine.VMMName
		record home.Record
		noKVM  error
		want   choice // zero for an error
	}{
		{"first, with KVM", "", home.Record{}, nil, choice{Settings{VMM: fc, Emulated: false}, false}},
		{"first, without", "", home.Record{}, noKVM, choice{Settings{VMM: qemu, Emulated: true}, false}},
		{"QEMU by name", qemu, home.Record{VMM: fc}, nil, choice{Settings{VMM: qemu, Emulated: false}, true}},
		{"Firecracker without KVM", fc, home.Record{}, noKVM, choice{}},
		{"a named QEMU stays when KVM comes", "", home.Record{VMM: qemu, Emulated: true, VMMPinned: true}, nil,
			choice{Settings{VMM: qemu, Emulated: false}, true}},
		{"emulation ends when KVM comes", "", home.Record{VMM: qemu, Emulated: true}, nil,
			choice{Settings{VMM: fc, Emulated: false}, false}},
		{"a fallback is not retried", "", home.Record{VMM: qemu}, nil, choice{Settings{VMM: qemu, Emulated: false}, false}},
		{"auto forgets", mode.VMMAuto, home.Record{VMM: qemu, VMMPinned: true}, nil, choice{Settings{VMM: fc, Emulated: false}, false}},
		{"a named Firecracker never gives way", "", home.Record{VMM: fc, VMMPinned: true}, noKVM, choice{}},
	}
	for _, test := range tests {
		got, err := chooseVMM(test.asked, test.record, test.noKVM)
		if got != test.want || (test.want == choice{}) != (err != nil && strings.Contains(err.Error(), noKVM.Error())) {
			t.Errorf("%s: got %+v, %v", test.name, got, err)
		}
	}
}
