package gitstash

import (
	"path"
	"slices"
	"strings"
)

// IsSecret reports whether a file is named like one that holds keys or passwords, or like a backup of one, or lies in a directory of keys.
func IsSecret(file string) bool {
	for directory := range strings.SplitSeq(path.Dir(file), "/") {
		if directory == ".ssh" || directory == ".gnupg" || directory == ".aws" || directory == ".kube" || directory == ".secrets" {
			return true
		}
	}
	isSecret := false
	for name, previous := strings.ToLower(path.Base(file)), ""; name != previous; name, previous = trimBackupAffix(name), name {
		if isTemplate(name) {
			return false
		}
		isSecret = isSecret || hasSecretName(name)
	}
	return isSecret
}

// trimBackupAffix removes one prefix or suffix that an editor, file manager or tool gives to a copy of a file.
func trimBackupAffix(name string) string {
	extension := path.Ext(name)
	stem := strings.TrimSuffix(name, extension)
	switch extension {
	case ".bak", ".bkp", ".backup", ".old", ".orig", ".save", ".swp", ".swo", ".tmp", ".copy", ".rej":
		return stem
	}
	// These cover "#.env#", ".env.~1~", "terraform.tfstate.1699999999", "id.key (2)" and ".env copy".
	if trimmed := trimCopySuffix(strings.Trim(name, "#~")); trimmed != name {
		return trimmed
	}
	// These cover "credentials copy.json" and "secrets (1).yaml".
	if trimmed := trimCopySuffix(stem); trimmed != stem && trimmed != "" {
		return trimmed + extension
	}
	// Vim hides its swap file with a leading dot, as in ".credentials.json.swp" and "..env.swp".
	if rest, isHidden := strings.CutPrefix(name, "."); isHidden && hasSecretName(rest) {
		return rest
	}
	return strings.TrimPrefix(name, "copy of ")
}

// trimCopySuffix removes a final number, date or word such as "copy" that follows a separator.
func trimCopySuffix(name string) string {
	const separators = " ._-~("
	trimmed := strings.TrimRight(name, "0123456789)")
	for _, word := range []string{"copy", "backup", "bak", "old"} {
		trimmed = strings.TrimSuffix(trimmed, word)
	}
	if original := strings.TrimRight(trimmed, separators); original != trimmed {
		return original
	}
	return name
}

func isTemplate(name string) bool {
	return slices.Contains([]string{".example", ".sample", ".template", ".dist", ".pub"}, path.Ext(name))
}

func hasSecretName(name string) bool {
	switch path.Ext(name) {
	case ".env", ".pem", ".key", ".p8", ".p12", ".pfx", ".jks", ".keystore", ".ppk", ".kdbx", ".tfvars", ".tfstate":
		return true
	}
	switch name {
	case ".envrc", ".dev.vars", ".netrc", "_netrc", ".npmrc", ".pypirc", ".pgpass", ".htpasswd", ".git-credentials", "kubeconfig",
		"credentials", "credentials.json", "credentials.toml", "secrets.json", "secrets.yaml", "secrets.yml", "secrets.toml":
		return true
	}
	for _, prefix := range []string{".env.", ".env-", ".env_", "id_rsa", "id_dsa", "id_ecdsa", "id_ed25519"} {
		if strings.HasPrefix(name, prefix) {
			return true
		}
	}
	keyFile := strings.HasPrefix(name, "service-account") || strings.HasPrefix(name, "service_account") || strings.HasPrefix(name, "client_secret")
	return keyFile && path.Ext(name) == ".json" || strings.HasSuffix(name, ".tfvars.json")
}
