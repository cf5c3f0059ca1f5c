package git

import (
	"crypto/sha1"
	"crypto/sha256"
	"fmt"
)

// HashBlob returns the object ID that a file with content has in a repository of objectFormat.
func HashBlob(objectFormat string, content []byte) string {
	object := fmt.Appendf(nil, "blob %d\x00%s", len(content), content)
	if objectFormat == "sha256" {
		return fmt.Sprintf("%x", sha256.Sum256(object))
	}
	return fmt.Sprintf("%x", sha1.Sum(object))
}
