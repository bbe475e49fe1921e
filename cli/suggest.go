package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// commandsByMeaning maps the words that other tools use to our commands. A word may follow its parent command.
var commandsByMeaning = byWord(map[string]string{
	"container containers sandbox sandboxes vm vms machine": "ls",
	"new launch": "create",
	"ssh sh bash login enter connect console": "shell",
	"remove destroy terminate del":            "rm",
	"unpause resume":                          "wake",
	"reboot":                                  "restart",
	"hibernate sleep":                         "suspend",
	"commit checkpoint":                       "snapshot create",
	"restore revert undo":                     "rollback",
	"clone branch duplicate":                  "fork",
	"copy upload download scp":                "cp",
	"port ports expose publish tunnel port-forward proxy": "forward",
	"top processes":                "ps SANDBOX",
	"log tail output":              "logs",
	"describe show get":            "inspect",
	"info health":                  "status",
	"resize scale edit set config": "update",
	"mv move":                      "rename",
	"image templates":              "template",
	"save":                         "template export",
	"load":                         "template import",
	"network networks firewall policy egress":               "net",
	"secrets credentials keys":                              "secret",
	"system clean cleanup gc":                               "prune",
	"install setup serve daemon":                            "up",
	"shutdown":                                              "down",
	"compose":                                               "run docker -- docker compose",
	"snapshot/publish snapshot/export snapshot/commit":      "snapshot template",
	"snapshot/restore snapshot/rollback snapshot/revert":    "rollback",
	"snapshot/take snapshot/save snapshot/new snapshot/add": "snapshot create",
	"secret/create secret/add secret/put secret/update":     "secret set",
	"secret/attach secret/grant":                            "update SANDBOX --secret NAME",
	"secret/detach secret/revoke":                           "update SANDBOX --remove-secret NAME",
	"secret/get secret/show secret/inspect":                 "secret ls",
	"template/create template/new":                          "template build",
	"template/save":                                         "template export",
	"template/load":                                         "template import",
	"template/prune volume/prune":                           "prune",
	"net/block":                                             "net deny",
	"net/add net/permit net/connect":                        "net allow",
	"net/logs":                                              "net log",
})

// flagsByMeaning maps other tools' flags to ours, or to advice. One of ours is suggested only by a command that has it.
var flagsByMeaning = byWord(map[string]string{
	"p P publish publish-all expose port": "publish a port with -p LOCAL:PORT on a new sandbox, or with `space forward SANDBOX LOCAL:PORT`",
	"mount volumes-from bind":             "copy a folder in with --workspace DIR, or mount a volume with --volume NAME:PATH",
	"privileged cap-add security-opt":     "leave it out, since root in a sandbox has its own kernel and all privileges",
	"platform arch":                       "leave it out, since sandboxes are always linux/amd64",
	"gpus device":                         "a sandbox has no access to the host's devices",
	"add-host":                            "edit /etc/hosts in the sandbox, or reach this machine with --allow host.space.internal:PORT",
	"init shm-size ipc":                   "leave it out, since a sandbox has its own init and shared memory",
	"restart":                             "leave it out, since a sandbox stays until it is deleted",
	"network":                             "--net",
	"image":                               "--template",
	"mem ram memory-limit":                "--memory",
	"cpu vcpu vcpus cores":                "--cpus",
	"storage storage-opt disk-size size":  "--disk",
	"hostname":                            "--name",
	"cwd dir directory chdir":             "--workdir",
	"format output o":                     "--json",
	"filter selector":                     "--label",
	"ttl lifetime":                        "--deadline",
	"background":                          "--detach",
	"lines":                               "--tail",
})

func byWord(groups map[string]string) map[string]string {
	each := map[string]string{}
	for words, meaning := range groups {
		for word := range strings.FieldsSeq(words) {
			each[word] = meaning
		}
	}
	return each
}

// unknownCommand suggests what the word means, or else the subcommands that have that name, or else a close spelling.
func unknownCommand(parent *cobra.Command, word string) error {
	key := word
	if parent.HasParent() {
		key = parent.Name() + "/" + word
	}
	var meant []string
	if command, known := commandsByMeaning[key]; known {
		meant = []string{"`space " + command + "`"}
	}
	for _, child := range parent.Commands() {
		if i := slices.IndexFunc(child.Commands(), func(c *cobra.Command) bool { return c.Name() == word }); i >= 0 && commandsByMeaning[key] == "" {
			meant = append(meant, "`"+child.Commands()[i].CommandPath()+"`")
		}
	}
	if len(meant) == 0 {
		// In a short word, two changes make another word.
		if parent.SuggestionsMinimumDistance = 1; len(word) > 4 {
			parent.SuggestionsMinimumDistance = 2
		}
		meant = parent.SuggestionsFor(word)
	}
	if len(meant) == 0 {
		return usageErrorf("unknown command %q", word)
	}
	return usageErrorf("unknown command %q: did you mean %s?", word, strings.Join(meant, " or "))
}

// checkCommand finds an unknown subcommand before cobra would act on the flags behind it, such as --help.
func checkCommand(root *cobra.Command, args []string) (*cobra.Command, error) {
	if len(args) > 0 && args[0] == "help" {
		args = args[1:]
	}
	cmd, rest, _ := root.Find(args)
	if !cmd.HasSubCommands() || len(rest) == 0 || strings.HasPrefix(rest[0], "-") || strings.HasPrefix(rest[0], cobra.ShellCompRequestCmd) {
		return cmd, nil
	}
	return cmd, unknownCommand(cmd, rest[0])
}

// explainFlag adds to the error for an unknown flag what to write instead, if that is known.
func explainFlag(cmd *cobra.Command, err error) error {
	unknown, ok := errors.AsType[*pflag.NotExistError](err)
	if !ok {
		return usageError{err}
	}
	advice := flagsByMeaning[unknown.GetSpecifiedName()]
	switch name, isFlag := strings.CutPrefix(advice, "--"); {
	case isFlag && cmd.Flags().Lookup(name) != nil:
		return usageError{fmt.Errorf("%w: did you mean %s?", err, advice)}
	case isFlag && name == "template" && strings.Contains(cmd.Use, "TEMPLATE"):
		return usageError{fmt.Errorf("%w: give the template as the first argument", err)}
	case !isFlag && advice != "" && cmd.Flags().Lookup("from-snapshot") != nil: // such advice is about a new sandbox
		return usageError{fmt.Errorf("%w: %s", err, advice)}
	default:
		return usageError{err}
	}
}
