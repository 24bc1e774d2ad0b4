import Vue from "vue";

new Vue({
  el: "#app",
  data: { page: null },
  async created() {
    this.page = await (await fetch("/api" + location.pathname)).json();
  },
  template: `
    <main v-if="page">
      <h1>{{ page.text }}</h1>
      <img src="/photo">
      <p v-for="link in page.links"><a :href="link">To {{ link }}</a></p>
    </main>`,
});
