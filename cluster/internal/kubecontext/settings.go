package kubecontext

import (
	"cmp"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strings"

	"example.com/space/cluster/internal/deploy"
	"example.com/space/cluster/internal/mode"
	"example.com/space/engine/lib/textfile"
)

// The variables that hold credentials, which a command line would show to every user of the host. AWS's own are not
// read: they tend to hold a person's keys, which should not land in a cluster unasked.
const (
	databaseEnv  = "SPACE_DATABASE_URL"
	accessKeyEnv = "SPACE_S3_ACCESS_KEY_ID"
	secretKeyEnv = "SPACE_S3_SECRET_ACCESS_KEY"
)

// ApplyOptions overrides earlier settings with the options that were given.
func ApplyOptions(settings deploy.Settings, options mode.Kubernetes) (deploy.Settings, error) {
	if parsed, err := url.Parse(options.DatabaseURL); err == nil {
		if _, has := parsed.User.Password(); has || parsed.Query().Has("password") {
			return settings, fmt.Errorf("--database-url holds a password, which other users of this host can see: "+
				"put the URL in %s instead", databaseEnv)
		}
	}
	databaseCA, err := readCertificates("--database-ca", options.DatabaseCA)
	if err != nil {
		return settings, err
	}
	s3CA, err := readCertificates("--s3-ca", options.S3CA)
	if err != nil {
		return settings, err
	}
	for setting, given := range map[*string]string{
		&settings.Namespace: options.Namespace, &settings.CABundle: s3CA,
		&settings.APIURL: strings.TrimRight(options.APIURL, "/"), &settings.DataPlaneURL: strings.TrimRight(options.DataPlaneURL, "/"),
		&settings.E2BURL: strings.TrimRight(options.E2BURL, "/"), &settings.NodeAddress: options.NodeAddress,
		&settings.Database.URL: options.DatabaseURL, &settings.Database.CA: databaseCA,
		&settings.S3.Bucket: options.S3Bucket, &settings.S3.Endpoint: options.S3Endpoint,
		&settings.S3.Region: options.S3Region, &settings.S3.RoleARN: options.S3Role,
	} {
		*setting = cmp.Or(given, *setting)
	}
	settings.Overlay = cmp.Or(deploy.Overlay(options.Overlay), settings.Overlay, deploy.OverlayGeneric)
	settings.Namespace = cmp.Or(settings.Namespace, deploy.DefaultNamespace)
	return settings, nil
}

// AddCredentials adds the credentials that are set in the environment.
func AddCredentials(settings deploy.Settings, options mode.Kubernetes) (deploy.Settings, error) {
	// A value that was read from a file may end in a carriage return.
	env := func(name string) string { return strings.TrimSpace(os.Getenv(name)) }
	settings.Database.URL = cmp.Or(options.DatabaseURL, env(databaseEnv), settings.Database.URL)
	switch id, key := env(accessKeyEnv), env(secretKeyEnv); {
	case id != "" && key != "":
		settings.S3.AccessKeyID, settings.S3.SecretAccessKey = id, key
	case id != "" || key != "":
		return settings, fmt.Errorf("%s and %s must be used together: set both", accessKeyEnv, secretKeyEnv)
	}
	if settings.S3.Endpoint != "" && settings.S3.AccessKeyID == "" {
		return settings, fmt.Errorf("the S3 server needs a key: set %s and %s", accessKeyEnv, secretKeyEnv)
	}
	if settings.Database.CA != "" && settings.Database.URL == "" {
		return settings, fmt.Errorf("--database-ca is for a database of your own: set %s", databaseEnv)
	}
	return settings, nil
}

// readCertificates returns a PEM file's certificates, and nothing else that it holds.
func readCertificates(flag, path string) (string, error) {
	if path == "" {
		return "", nil
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return "", fmt.Errorf("read %s: %w", flag, err)
	}
	var certificates []byte
	for block, rest := pem.Decode([]byte(textfile.DecodeAny(data))); block != nil; block, rest = pem.Decode(rest) {
		if _, err := x509.ParseCertificate(block.Bytes); err == nil {
			certificates = append(certificates, pem.EncodeToMemory(block)...)
		}
	}
	if certificates == nil {
		return "", fmt.Errorf("%s %s holds no certificate: give a PEM file, in UTF-8", flag, path)
	}
	return string(certificates), nil
}

// checkMove refuses settings that would separate an engine from its data.
func checkMove(state deploy.State, settings deploy.Settings) error {
	was := state.Settings
	switch {
	case !state.HasData:
		return nil
	case was.Database.URL == "" && settings.Database.URL != "":
		return errors.New("this engine's data is in its own PostgreSQL, and another database would not know its sandboxes: " +
			"unset " + databaseEnv + " and omit --database-url, or start again after `space down --purge`")
	case strings.TrimRight(was.S3.Bucket, "/") != strings.TrimRight(settings.S3.Bucket, "/"):
		return fmt.Errorf("this engine's templates are in %s: omit --s3-bucket, or start again after `space down --purge`", was.S3.Bucket)
	}
	return nil
}
