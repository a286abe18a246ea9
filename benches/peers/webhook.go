// The usual Go webhook: net/http and encoding/json, with the objects decoded in a second step.
// It declares only the fields that it reads, which is less work than the k8s.io/api types.
package main

import (
	"encoding/json"
	"io"
	"log"
	"net/http"
	"os"
	"strings"
)

type review struct {
	Request struct {
		UID       string          `json:"uid"`
		Object    json.RawMessage `json:"object"`
		OldObject json.RawMessage `json:"oldObject"`
	} `json:"request"`
}

type object struct {
	Metadata struct {
		Annotations map[string]string `json:"annotations"`
	} `json:"metadata"`
	Spec struct {
		Template struct {
			Spec struct {
				Containers []struct {
					Env []struct{ Name, Value string } `json:"env"`
				} `json:"containers"`
			} `json:"spec"`
		} `json:"template"`
	} `json:"spec"`
}

type status struct {
	Code    int    `json:"code"`
	Message string `json:"message"`
}

type response struct {
	UID     string  `json:"uid"`
	Allowed bool    `json:"allowed"`
	Status  *status `json:"status,omitempty"`
}

type reply struct {
	APIVersion string   `json:"apiVersion"`
	Kind       string   `json:"kind"`
	Response   response `json:"response"`
}

func (o *object) tags() string {
	for _, container := range o.Spec.Template.Spec.Containers {
		for _, variable := range container.Env {
			if variable.Name == "SHARED_INGRESS_AZURE_PIP_IP_TAGS" {
				return variable.Value
			}
		}
	}
	return o.Metadata.Annotations["service.beta.kubernetes.io/azure-pip-ip-tags"]
}

func validate(w http.ResponseWriter, r *http.Request) {
	var in review
	var before, after object
	body, err := io.ReadAll(r.Body)
	if err != nil || json.Unmarshal(body, &in) != nil ||
		json.Unmarshal(in.Request.Object, &after) != nil ||
		json.Unmarshal(in.Request.OldObject, &before) != nil {
		http.Error(w, "not an AdmissionReview", http.StatusBadRequest)
		return
	}
	tags := after.tags()
	out := response{UID: in.Request.UID, Allowed: tags == before.tags() && strings.Contains(tags, "=")}
	if !out.Allowed {
		out.Status = &status{http.StatusForbidden, "the tags change to " + tags}
	}
	w.Header().Set("Content-Type", "application/json")
	if err := json.NewEncoder(w).Encode(reply{"admission.k8s.io/v1", "AdmissionReview", out}); err != nil {
		log.Print(err)
	}
}

func main() {
	http.HandleFunc("POST /validate", validate)
	log.Fatal(http.ListenAndServeTLS("127.0.0.1:"+os.Args[1], "tls.crt", "tls.key", nil))
}
