package report

import (
	"crypto/sha256"
	_ "embed" // for the page
	"encoding/base64"
	"html/template"
	"io"
	"sync"
	"time"

	"github.com/nodevouch/nodevouch/internal/text"
	"github.com/nodevouch/nodevouch/pkg/expiry"
)

const (
	// A browser labours under more. Those left out are the ones furthest from expiry.
	maxRows        = 10_000
	placesPerRow   = 20
	timelineMonths = 12
)

var (
	//go:embed page/report.html
	pageHTML string
	//go:embed page/report.css
	pageCSS string
	//go:embed page/report.js
	pageJS string

	pageTemplate = sync.OnceValue(func() *template.Template {
		return template.Must(template.New("report").Funcs(template.FuncMap{"line": text.Line}).Parse(pageHTML))
	})
)

type page struct {
	Title, ScannedAt string
	Summary          Summary
	Timeline         []period
	Problems         []expiry.Problem
	Rows             []pageRow
	LeftOut          int

	Style      template.CSS
	Script     template.JS
	ScriptHash string
}

// period is one column of the timeline.
type period struct {
	Label, Year string
	Count       int
	// Bars are its parts by status, as percentages of the tallest column.
	Bars []bar

	until    time.Time
	byStatus map[expiry.Status]int
}

type bar struct {
	Status  expiry.Status
	Percent float64
}

type pageRow struct {
	expiry.Finding
	Period     int
	Date, When string
	Places     []string
	MorePlaces int
}

// HTML writes one page that needs no other file and no network.
func HTML(w io.Writer, r *expiry.Report, title string) error {
	hash := sha256.Sum256([]byte(pageJS))
	p := page{
		Title: title, ScannedAt: r.ScannedAt.Format("2 January 2006, 15:04 UTC"), Summary: Summarize(r),
		Timeline: newTimeline(r.ScannedAt), Problems: r.Problems[:min(len(r.Problems), maxRows)],
		LeftOut: max(len(r.Findings)-maxRows, 0) + max(len(r.Problems)-maxRows, 0),
		Style:   template.CSS(pageCSS), Script: template.JS(pageJS), ScriptHash: base64.StdEncoding.EncodeToString(hash[:]), //nolint:gosec // our own files
	}
	for n, f := range r.Findings {
		in := 0
		for in < len(p.Timeline)-1 && !f.NotAfter.Before(p.Timeline[in].until) {
			in++
		}
		p.Timeline[in].Count++
		p.Timeline[in].byStatus[f.Status]++
		if n >= maxRows {
			continue
		}
		row := pageRow{Finding: f, Period: in, Date: f.NotAfter.Format(time.DateOnly), When: expiry.When(f.NotAfter, r.ScannedAt),
			MorePlaces: max(len(f.Locations)-placesPerRow, 0)}
		for _, l := range f.Locations[:min(len(f.Locations), placesPerRow)] {
			row.Places = append(row.Places, l.String())
		}
		p.Rows = append(p.Rows, row)
	}
	drawBars(p.Timeline)
	return pageTemplate().Execute(w, p)
}

// newTimeline has the past, the rest of this month, the next twelve, and all that is later.
func newTimeline(now time.Time) []period {
	periods := []period{{Label: "Past", until: now}}
	for n := range timelineMonths + 1 {
		month := time.Date(now.Year(), now.Month()+time.Month(n), 1, 0, 0, 0, 0, time.UTC)
		p := period{Label: month.Format("Jan"), until: month.AddDate(0, 1, 0)}
		if n == 0 || month.Month() == time.January {
			p.Year = month.Format("2006")
		}
		periods = append(periods, p)
	}
	periods = append(periods, period{Label: "Later"})
	for n := range periods {
		periods[n].byStatus = map[expiry.Status]int{}
	}
	return periods
}

func drawBars(periods []period) {
	const leastVisible = 4 // or one expired certificate would vanish beside a thousand healthy ones
	tallest := 1
	for _, p := range periods {
		tallest = max(tallest, p.Count)
	}
	for n := range periods {
		for _, status := range expiry.Statuses() {
			if count := periods[n].byStatus[status]; count > 0 {
				periods[n].Bars = append(periods[n].Bars, bar{status, max(float64(100*count/tallest), leastVisible)})
			}
		}
	}
}
