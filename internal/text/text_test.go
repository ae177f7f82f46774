package text

import (
	"os/exec"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAWordSurvivesAShell(t *testing.T) {
	for _, word := range []string{"csr-1", "", "a b", "$(echo x)", "`echo x`", "it's; echo x", "*"} {
		out, err := exec.CommandContext(t.Context(), "sh", "-c", "printf '[%s]' "+Word(word)).Output()
		require.NoError(t, err)
		assert.Equal(t, "["+word+"]", string(out))
	}
	assert.Equal(t, "-- '--all'", Word("--all"), "it must not become an option")
}

func TestCutKeepsCharactersWhole(t *testing.T) {
	assert.Equal(t, []string{"ééé", "é..."}, []string{Cut("ééé", 6), Cut("éééé", 6)})
}
