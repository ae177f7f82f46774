package certs

import (
	"bytes"
	"encoding/base64"
	"strconv"
)

// Word processors and mail eat dashes, so one on each side is enough.
const (
	pemBegin = "-BEGIN "
	pemEnd   = "-END "

	// Prose that mentions a marker has no run of base64 this long after it.
	leastBody = 40
)

// pem reads each block by itself. encoding/pem is not used because it passes
// over an indented, joined or damaged block without a word.
func (d *decoder) pem(data []byte) {
	line := 1
	for blocks := 0; !d.full; blocks++ {
		before, rest, found := bytes.Cut(data, []byte(pemBegin))
		d.strayEnd(before, line)
		if !found {
			return
		}
		if blocks == 2*maxCertificates {
			d.stop("it holds more than %d PEM blocks", blocks)
			return
		}
		line += bytes.Count(before, []byte("\n"))
		block, _, _ := bytes.Cut(rest, []byte(pemBegin))
		used := d.block(block, line)
		line += bytes.Count(rest[:used], []byte("\n"))
		data = rest[used:]
	}
}

// block reads what follows one BEGIN marker, up to the next, and returns how much of that was its own.
func (d *decoder) block(block []byte, line int) (used int) {
	label, body := cutLabel(block)
	body, tail, ended := bytes.Cut(body, []byte(pemEnd))
	used = len(block) - len(tail)
	where := "the PEM block at line " + strconv.Itoa(line)
	if !holdsCertificates(label) {
		d.Other = true
		return used
	}
	der, ok := unwrap(bytes.Trim(body, "-"))
	switch {
	case (!ok || len(der) < leastBody) && mention(body):
	case !ended:
		d.problem(Damaged, "%s has no END line, so it is cut short", where)
	case !ok:
		d.problem(Damaged, "%s has a character that is not base64, or lacks one", where)
	case !d.container(der):
		d.add(der, where)
	}
	return used
}

// strayEnd finds a block that has lost its BEGIN line.
func (d *decoder) strayEnd(between []byte, line int) {
	body, rest, found := bytes.Cut(between, []byte(pemEnd))
	if label, _ := cutLabel(rest); found && holdsCertificates(label) && longestRun(body) >= leastBody {
		d.problem(Damaged, "the PEM block that ends at line %d has no BEGIN line", line+bytes.Count(body, []byte("\n")))
	}
}

func cutLabel(block []byte) (label string, rest []byte) {
	const longest = 40
	end := bytes.IndexAny(block[:min(len(block), longest)], "-\r\n")
	if end < 0 {
		end = min(len(block), longest)
	}
	return string(bytes.TrimSpace(block[:end])), block[end:]
}

func holdsCertificates(label string) bool {
	switch label {
	case "CERTIFICATE", "X509 CERTIFICATE", "X.509 CERTIFICATE", "TRUSTED CERTIFICATE", "PKCS7", "PKCS #7 SIGNED DATA", "CMS", "PKCS12":
		return true
	}
	return false
}

// mention tells a script or a README that only speaks of the marker from a block that is damaged.
func mention(body []byte) bool {
	body = bytes.TrimSpace(bytes.Trim(body, "-"))
	return len(body) > 0 && !bytes.HasPrefix(body, []byte("MI")) && longestRun(body) < leastBody
}

var isBase64 = func() (table [256]bool) {
	for _, c := range []byte("ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/") {
		table[c] = true
	}
	return table
}()

func longestRun(data []byte) (longest int) {
	run := 0
	for _, c := range data {
		if run++; !isBase64[c] {
			run = 0
		}
		longest = max(longest, run)
	}
	return longest
}

// unwrap decodes base64 however it was wrapped: by any white space, or by the escapes of JSON and shell strings.
func unwrap(body []byte) ([]byte, bool) {
	clean := make([]byte, 0, min(len(body), 4<<10))
	for i := 0; i < len(body); i++ {
		switch c := body[i]; {
		case isBase64[c]:
			clean = append(clean, c)
		case c == '=' || c == ' ' || '\t' <= c && c <= '\r':
		case c == '\\':
			if i+1 < len(body) && bytes.IndexByte([]byte("nrt"), body[i+1]) >= 0 {
				i++
			}
		case bytes.HasPrefix(body[i:], []byte("\u00a0")):
			i++
		default:
			return nil, false
		}
	}
	n, err := base64.RawStdEncoding.Decode(clean, clean)
	return clean[:n], err == nil
}

// base64 reads data that is base64 as a whole, or else the PEM in base64 that manifests and kubeconfigs embed.
func (d *decoder) base64(data []byte, depth int) {
	if decoded, ok := unwrap(data); ok {
		if len(decoded) >= leastBody {
			d.decode(decoded, depth+1)
		}
		return
	}
	const encodedBegin = "LS0tLS1CRUdJTi" // "-----BEGIN"
	for !d.full {
		start := bytes.Index(data, []byte(encodedBegin))
		if start < 0 {
			return
		}
		end := start
		for end < len(data) && isBase64[data[end]] {
			end++
		}
		// A value that is cut short may end in half a byte, which is dropped: the PEM inside then shows the damage.
		value := data[start:end]
		if len(value)%4 == 1 {
			value = value[:len(value)-1]
		}
		if decoded, ok := unwrap(value); ok && len(decoded) >= leastBody {
			d.decode(decoded, depth+1)
		}
		data = data[end:]
	}
}
