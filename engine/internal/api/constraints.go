package api

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"example.com/space/engine"
)

// The service layer checks most values itself, since it can say how to correct them. This file adds the same rules to the
// OpenAPI document, after huma has made its own validator from the rest. The schemathesis test keeps the two in step.

// node is an object of the document.
type node = map[string]any

const (
	uuidForm     = `[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}`
	nameForm     = `[a-zA-Z0-9][a-zA-Z0-9_.-]{0,62}`
	tagForm      = `[a-zA-Z0-9_][a-zA-Z0-9_.-]{0,127}`
	templateForm = `[a-z0-9][a-z0-9_./-]{0,127}`
	refForm      = templateForm + `(:` + tagForm + `|@sha256:[0-9a-f]{12,64})?`
	taggedForm   = templateForm + `(:` + tagForm + `)?`
	orgForm      = `[a-z0-9][a-z0-9._-]{0,62}`
	userForm     = `[a-z0-9][a-z0-9._+@-]{0,127}`
	secretForm   = `[A-Za-z_][A-Za-z0-9_]{0,127}`
	scopeForm    = `org|user|sandbox:sbx_` + uuidForm
	durationForm = ` *(0|([0-9]+\.?[0-9]*|\.[0-9]+) *([dD]|[nNuUµmM]?[sS]|[mMhH])( *([0-9]+\.?[0-9]*|\.[0-9]+) *([nNuUµmM]?[sS]|[mMhH]))*) *`
	base64Form   = `([A-Za-z0-9+/]{4})*([A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?`
	printable    = `[^\x00-\x1f\x7f-\x9f]*`
	withoutNUL   = `[^\x00]*`
)

func matches(form string) node          { return node{"pattern": "^(" + form + ")$"} }
func optional(form string) node         { return matches(form + "|") } // An empty text counts as absent.
func id(prefix string) node             { return matches(prefix + uuidForm) }
func between(least, most int) node      { return node{"minimum": least, "maximum": most} }
func oneOf[T ~string](values ...T) node { return node{"enum": values} }
func each(item node, most int) node     { return node{"items": item, "maxItems": most} }
func zeroOr(least, most int) node {
	return node{"anyOf": []node{{"maximum": 0, "minimum": 0}, between(least, most)}}
}

// given holds for an object in which the field has a value other than its default.
func given(field string) node {
	return node{"required": []string{field}, "properties": node{field: node{"not": node{"enum": []any{nil, "", false, []int{}, node{}}}}}}
}

func exactlyOne(fields ...string) node { return choice("oneOf", fields) }

func choice(keyword string, fields []string) node {
	var choices []node
	for _, field := range fields {
		choices = append(choices, given(field))
	}
	return node{keyword: choices}
}

func nameWithout(idPrefix string) node {
	return node{"pattern": optional(nameForm)["pattern"], "not": node{"type": "string", "pattern": "^" + idPrefix}}
}

// constraints has rules by "Schema", by "Schema.field", and for a parameter by "in:name" or "operation:name".
func constraints() map[string]node {
	duration, action := matches(durationForm), oneOf("", engine.IdlePause, engine.IdleSuspend, engine.IdleDelete)
	env := node{"propertyNames": matches(`[^=\x00]+`), "additionalProperties": matches(withoutNUL)}
	secrets, rules := each(matches(secretForm), engine.MaxSecretsPerSandbox), node{"maxItems": engine.MaxNetworkRules}
	annotations, files := node{"propertyNames": node{"minLength": 1}}, node{"additionalProperties": matches(base64Form)}
	sandboxName, filled := nameWithout(engine.SandboxIDPrefix), node{"minLength": 1}
	return map[string]node{
		"path:sandbox_id": id(engine.SandboxIDPrefix), "path:deleted_id": id(engine.SandboxIDPrefix), "query:sandbox_id": id(engine.SandboxIDPrefix),
		"path:operation_id": id(engine.OperationIDPrefix), "path:process_id": id(engine.ProcessIDPrefix), "path:build_id": id(engine.BuildIDPrefix),
		"path:snapshot_id": id(engine.SnapshotIDPrefix), "path:volume_id": id(engine.VolumeIDPrefix), "path:token_id": id(engine.TokenIDPrefix),
		"path:org": matches(orgForm), "path:user": matches(userForm), "path:name": matches(secretForm),
		"query:wait": duration, "query:stats": duration, "query:scope": matches(scopeForm), "query:label": {"items": matches(`[^=][\s\S]*`)},
		"query:digest": matches(`sha256:[0-9a-f]{64}`), "auditSecrets:name": matches(secretForm), "publishTemplate:name": matches(taggedForm),
		"listTemplates:ref": matches(refForm), "removeTemplate:ref": matches(refForm), "exportTemplate:ref": matches(refForm),
		"streamBuildEvents:Last-Event-ID": matches(`[0-9]*`),

		"CreateSandbox": exactlyOne("template", "from_snapshot"), "CreateSandbox.template": optional(refForm),
		"CreateSandbox.name": sandboxName, "CreateSandbox.env": env, "CreateSandbox.annotations": annotations,
		"CreateSandbox.metadata":     {"maxProperties": engine.MaxMetadataEntries, "propertyNames": matches(`[^\x00]+`)},
		"CreateSandbox.idle_timeout": duration, "CreateSandbox.idle_action": action, "CreateSandbox.runtime": oneOf("", "fc", engine.VMMFirecracker),
		"CreateSandbox.secrets": secrets, "CreateSandbox.network_deny": rules, "CreateSandbox.volumes": {"maxItems": engine.MaxVolumeMounts},
		"UpdateSandbox": choice("anyOf", []string{
			"name", "generate_name", "resources", "add_secrets", "remove_secrets", "idle_timeout", "idle_action", "deadline", "annotations",
		}),
		"UpdateSandbox.name": sandboxName, "UpdateSandbox.add_secrets": secrets, "UpdateSandbox.remove_secrets": secrets,
		"UpdateSandbox.idle_timeout": duration, "UpdateSandbox.idle_action": action, "UpdateSandbox.annotations": annotations,
		"Resources.vcpu": between(0, engine.MaxVCPU), "Resources.disk_mib": between(0, engine.MaxDiskMiB),
		"Resources.memory_mib": zeroOr(engine.MinMemoryMiB, engine.MaxMemoryMiB),
		"SetDeadline.after":    duration, "SetDeadline.action": action, "Recover.name": sandboxName,
		"Rollback.snapshot": filled, "Fork.count": between(0, engine.MaxForks), "Fork.name": sandboxName,
		"CreateSnapshot": {"not": node{"allOf": []node{given("name"), given("checkpoint")}}}, "CreateSnapshot.name": nameWithout(engine.SnapshotIDPrefix),
		"CreateVolume.name":     {"allOf": []node{nameWithout(engine.VolumeIDPrefix), filled}},
		"CreateVolume.size_mib": zeroOr(engine.MinVolumeMiB, engine.MaxDiskMiB), "VolumeMount.path": matches(`/[^\x00]+`),

		"CreateCommand.command": {"minItems": 1, "prefixItems": []node{{"type": "string", "pattern": `^[^\x00]+$`}}, "items": matches(withoutNUL)},
		"CreateCommand.cwd":     matches(withoutNUL), "CreateCommand.user": matches(withoutNUL), "CreateCommand.env": env, "CreateCommand.timeout": duration,

		"NetworkPolicy.version": oneOf(engine.NetworkPolicyVersion), "Egress.default_action": oneOf(engine.NetworkAllow, engine.NetworkDeny),
		"Egress.allow": rules, "Egress.deny": rules, "ChangeNetwork.allow": rules, "ChangeNetwork.deny": rules,
		"Destination": exactlyOne("ip", "cidr", "domain", "wildcard_domain"), "Destination.ports": {"items": node{"minimum": 1}},
		"Destination.ip": optional(`[0-9a-fA-F.:]+`), "Destination.cidr": optional(`[0-9a-fA-F.:]+/[0-9]{1,3}`),
		"Destination.wildcard_domain": optional(`\*\..+`), "Destination.methods": {"items": matches(`[A-Za-z-]+`)},
		"Destination.path_prefixes": {"items": matches(`/[^*?#%]*`)},

		"SetSecret.value": {"minLength": 1, "maxLength": engine.MaxSecretBytes, "pattern": "^" + printable + "$"}, "SetSecret.scope": matches(scopeForm),
		"SetSecret.hosts": {"maxItems": engine.MaxSecretHosts}, "SetSecret.header": optional("[A-Za-z0-9!#$%&'*+.^_`|~-]{1,128}"),
		"SetSecret.format": optional(printable + `\{\}` + printable), "SetSecret.rate": optional(`none|0*[1-9][0-9]{0,8}/[smhd]`),
		"SecretPlaces.query": optional(`[\]\[A-Za-z0-9_.~$:-]{1,128}`), "SecretPlaces.form": optional(`[\]\[A-Za-z0-9_.~$:-]{1,128}`),

		"CreateBuild": exactlyOne("dockerfile", "image", "archive"), "CreateBuild.template": matches(taggedForm), "CreateBuild.args": env,
		"CreateBuild.dockerfile": {"maxLength": engine.MaxDockerfileBytes}, "CreateBuild.no_cache_from": {"minimum": 0},
		"CreateBuild.tags": each(matches(`(`+templateForm+`:)?`+tagForm), engine.MaxBuildTags), "CreateBuild.labels": annotations,
		"CreateBuild.secrets": secrets, "CreateBuild.network_deny": rules,
		"CreateBuild.contexts":    {"maxProperties": engine.MaxBuildContexts, "propertyNames": filled},
		"StartBuild.file_secrets": files, "OpenBuildShell.file_secrets": files,
		"AgentMessage.data": matches(base64Form), "BuildShellInput.data": matches(base64Form),
		"TagTemplate.source": matches(refForm), "TagTemplate.target": matches(taggedForm), "PublishSnapshot.template": matches(taggedForm),
		"SetPool.template": matches(refForm), "SetPool.size": between(0, engine.MaxPoolSize),

		"CreateToken.org": matches(orgForm), "CreateToken.user": matches(userForm), "CreateToken.name": {"maxLength": 100},
		"CreateToken.expires_in": duration, "Quota.max_request_rate": {"not": node{"const": 0}},
	}
}

// withConstraints returns a document with the rules added, and with null allowed for each field that a request may leave out.
func withConstraints(text []byte, err error) ([]byte, error) {
	var document struct {
		Paths      map[string]map[string]node
		Components struct{ Schemas map[string]node }
	}
	var whole node
	if err != nil || json.Unmarshal(text, &document) != nil || json.Unmarshal(text, &whole) != nil {
		return nil, fmt.Errorf("render the OpenAPI document: %w", err)
	}
	rules, inRequests := constraints(), map[string]node{}
	for _, methods := range document.Paths {
		for _, operation := range methods {
			parameters, _ := operation["parameters"].([]any)
			for _, parameter := range parameters {
				constrainParameter(parameter.(node), operation["operationId"], rules)
			}
			if err := collectSchemas(operation["requestBody"], document.Components.Schemas, inRequests); err != nil {
				return nil, err
			}
		}
	}
	for name, schema := range inRequests {
		merge(schema, rules[name])
		required, _ := schema["required"].([]any)
		fields, _ := schema["properties"].(node)
		for field, value := range fields {
			if number := value.(node); number["format"] == "int64" {
				number["minimum"], number["maximum"] = cmp.Or[any](number["minimum"], math.MinInt64), cmp.Or[any](number["maximum"], math.MaxInt64)
			}
			if merge(value.(node), rules[name+"."+field]); !slices.Contains(required, any(field)) {
				fields[field] = orNull(value.(node))
			}
		}
	}
	whole["paths"], whole["components"].(node)["schemas"] = document.Paths, document.Components.Schemas
	return json.Marshal(whole)
}

func constrainParameter(parameter node, operation any, rules map[string]node) {
	schema := parameter["schema"].(node)
	if parameter["in"] == "query" && schema["type"] == "string" && parameter["name"] != "cursor" {
		schema["minLength"] = 1
	}
	merge(schema, rules[fmt.Sprint(parameter["in"], ":", parameter["name"])])
	merge(schema, rules[fmt.Sprint(operation, ":", parameter["name"])])
}

func merge(schema, rule node) {
	for keyword, value := range rule {
		inner, nested := schema[keyword].(node)
		if more, isNode := value.(node); nested && isNode {
			maps.Copy(inner, more)
		} else {
			schema[keyword] = value
		}
	}
}

func orNull(schema node) node {
	wrapped := node{"anyOf": []node{schema, {"type": "null"}}}
	for keyword, value := range schema {
		if keyword == "description" || strings.HasSuffix(keyword, "Only") {
			wrapped[keyword] = value
			delete(schema, keyword)
		}
	}
	return wrapped
}
