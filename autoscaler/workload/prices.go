package workload

import (
	"context"
	"fmt"
	"math"
	"sync"
)

// A priceCache holds prices by query and time, since most workloads have the same.
type priceCache struct {
	sync.Mutex

	byQuery map[string]float64
}

// readPrices reads the two series that OpenCost and Kubecost export.
func (r *reader) readPrices(ctx context.Context) (err error) {
	if r.options.HasPrice {
		return nil
	}

	if r.history.CorePrice, err = r.price(ctx, queryCPUPrice, "node_cpu_hourly_cost"); err != nil {
		return err
	}

	r.history.GiBPrice, err = r.price(ctx, queryMemoryPrice, "node_ram_hourly_cost")

	return err
}

// price returns 0 if none was recorded.
func (r *reader) price(ctx context.Context, name, metric string) (float64, error) {
	query, err := r.use(ctx, name, func() string { return "avg(" + r.anywhere(metric) + ")" })
	if err != nil {
		return 0, err
	}

	r.prices.Lock()
	defer r.prices.Unlock()

	at := r.kept().End
	key := fmt.Sprint(query.PromQL, at.Unix())

	if price, asked := r.prices.byQuery[key]; asked {
		return price, r.answered(query, nil, nil)
	}

	answer, warnings, err := r.client.Query(ctx, query.PromQL, at)
	if err := r.answered(query, warnings, err); err != nil {
		return 0, err
	}

	if len(answer) > 1 {
		return 0, fmt.Errorf("the query for %s gives %d series, and must give one: %s", query.Name, len(answer), query.PromQL)
	}

	var price float64
	if len(answer) == 1 && answer[0].Values[0] > 0 && !math.IsInf(answer[0].Values[0], 0) {
		price = answer[0].Values[0]
	}

	r.prices.byQuery[key] = price

	return price, nil
}
